package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	capiflags "sigs.k8s.io/cluster-api/util/flags"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	"github.com/bootstream/bootstream/internal/cli/options"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/internal/platform/telemetry"
	"github.com/bootstream/bootstream/pkg/events/bus"
	"github.com/bootstream/bootstream/pkg/events/bus/embedded"
	"github.com/bootstream/bootstream/services/renderer"
	"github.com/bootstream/bootstream/services/watcher"
	"github.com/bootstream/bootstream/services/webhook"
)

// process wires up the services of one command.
type process struct {
	name     string
	flags    *serviceFlags
	services serviceSet

	// config is nil only for a webhook that runs without a kubeconfig.
	config      *rest.Config
	natsOptions []nats.Option
	// keys is shared by the services of one process.
	keys      *keyring.Keyring
	tasks     []func(context.Context) error
	readiness map[string]healthz.Checker
	// isInitialized is set once all readiness checks are registered. The probes are served before that.
	isInitialized atomic.Bool
	// waitForCRDs must return before any task creates a file or an object.
	waitForCRDs func() error
	closers     []func()
}

// run returns once the context has ended and the work in flight is drained.
func (p *process) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	p.readiness = map[string]healthz.Checker{}
	p.waitForCRDs = sync.OnceValue(func() error { return kube.WaitForCRDs(ctx, p.config) })
	defer func() {
		for _, closer := range slices.Backward(p.closers) {
			closer()
		}
	}()
	for _, part := range []struct {
		services serviceSet
		add      func(context.Context) error
	}{
		{allServices, p.loadKubeconfig}, {allServices, p.addEndpoints}, {pipelineServices, p.startTracing}, {pipelineServices, p.selectBroker},
		{writerService, p.addWriter}, {rendererService, p.addRenderer}, {watcherService, p.addWatcher},
		{webhookService, p.addWebhook}, {allServices, p.addDiagnostics},
	} {
		if !p.services.has(part.services) {
			continue
		}
		if err := part.add(ctx); err != nil {
			return err
		}
	}

	p.isInitialized.Store(true)
	for _, task := range p.tasks {
		group.Go(func() error { return task(ctx) })
	}
	return group.Wait()
}

func (p *process) loadKubeconfig(context.Context) error {
	config, _, err := (&options.Cluster{Kubeconfig: p.flags.kubeconfig}).Load()
	if errors.Is(err, options.ErrNoCluster) && !p.services.has(pipelineServices) {
		return nil
	} else if err != nil {
		return err
	}
	// Response compression would cost the client and the API server more CPU than it saves.
	config.DisableCompression = true
	p.flags.rateLimit.ApplyTo(config)
	kube.Instrument(config, kube.Management)
	p.config = config
	return nil
}

func (p *process) startTracing(ctx context.Context) error {
	stop, err := telemetry.StartTracing(ctx, "bootstream-"+p.name)
	if err == nil {
		p.closers = append(p.closers, stop)
	}
	return err
}

func (p *process) selectBroker(ctx context.Context) error {
	f := p.flags.nats
	if f.url == "" {
		return p.embedBroker(ctx)
	}
	if f.credentials != "" {
		p.natsOptions = append(p.natsOptions, nats.UserCredentials(f.credentials))
	}
	if f.caFile != "" {
		p.natsOptions = append(p.natsOptions, nats.RootCAs(f.caFile))
	}
	if f.certFile != "" {
		p.natsOptions = append(p.natsOptions, nats.ClientCert(f.certFile, f.keyFile))
	}
	return nil
}

func (p *process) embedBroker(ctx context.Context) error {
	if !p.services.has(embeddedBroker) {
		return errors.New("--nats-url is required; `bootstream run` needs no NATS server")
	}
	if err := p.waitForCRDs(); err != nil {
		return err
	}
	server, err := embedded.Start(klog.FromContext(ctx).WithName("nats"), p.getStateDir())
	if err != nil {
		return err
	}
	p.natsOptions = []nats.Option{server.Dial()}
	p.closers = append(p.closers, server.Stop)
	return nil
}

// addPipelineTask adds a task that starts once the cluster has the CRDs.
func (p *process) addPipelineTask(task func(context.Context) error) {
	p.tasks = append(p.tasks, func(ctx context.Context) error {
		if err := p.waitForCRDs(); err != nil {
			return err
		}
		return task(ctx)
	})
}

// addService connects a service to the broker, and runs it under its name.
func (p *process) addService(ctx context.Context, name string, build func(*bus.Bus) (func(context.Context) error, error)) error {
	log := klog.FromContext(ctx).WithName(name)
	eventBus, err := bus.Connect(klog.NewContext(ctx, log), p.flags.nats.url, name, p.keys, p.natsOptions...)
	if err != nil {
		return err
	}
	p.closers = append(p.closers, eventBus.Close)
	p.readiness[name] = eventBus.Ready
	run, err := build(eventBus)
	p.addPipelineTask(func(ctx context.Context) error { return run(klog.NewContext(ctx, log)) })
	return err
}

// addWorker adds a service that consumes a queue once it has the installation key.
func (p *process) addWorker(ctx context.Context, name string, consume func(context.Context, *bus.Bus, int)) error {
	return p.addService(ctx, name, func(eventBus *bus.Bus) (func(context.Context) error, error) {
		return func(ctx context.Context) error {
			if err := p.keys.Load(ctx); err != nil {
				return err
			}
			consume(ctx, eventBus, p.flags.concurrency)
			return nil
		}, nil
	})
}

func (p *process) addRenderer(ctx context.Context) error {
	core, err := kube.Core(p.config)
	if err != nil {
		return err
	}
	if p.keys == nil {
		p.keys = keyring.NewFetchingKeyring(core, p.flags.systemNamespace)
	}
	return p.addWorker(ctx, "renderer", renderer.New(core, p.keys).Run)
}

func (p *process) addWatcher(ctx context.Context) error {
	if p.keys == nil {
		p.keys = keyring.NewKeyring(nil)
	}
	return p.addService(ctx, "watcher", func(eventBus *bus.Bus) (func(context.Context) error, error) {
		w, err := watcher.New(p.config, eventBus, p.keys, p.flags.watcher)
		p.readiness["caches"] = w.Ready
		// The core NATS fallback needs no streams, and a pod that is not ready is removed from the webhook's Service.
		if !p.services.has(webhookService) {
			p.readiness["streams"] = w.CheckStreams
		}
		return w.Run, errors.Join(err, telemetry.Registry.Register(w), p.addHistory(ctx, w.History(eventBus)))
	})
}

func (p *process) addWebhook(ctx context.Context) error {
	options := p.flags.webhook
	certificate := filepath.Join(options.CertDir, options.CertName)
	if _, err := os.Stat(certificate); p.services.has(pipelineServices) && (options.Port < 0 || errors.Is(err, os.ErrNotExist)) {
		klog.FromContext(ctx).Info("Serving no webhooks, as there is no certificate or no port for them", "certificate", certificate)
		return nil
	}
	var err error
	if options.TLSOpts, _, err = capiflags.GetManagerOptions(p.flags.diagnostics); err != nil {
		return err
	}
	server := webhook.New(options)
	p.tasks = append(p.tasks, server.Run)
	p.readiness["webhook"] = server.Ready
	return nil
}

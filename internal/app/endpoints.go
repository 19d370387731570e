package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"time"

	"k8s.io/apiserver/pkg/server/routes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	capiflags "sigs.k8s.io/cluster-api/util/flags"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// addEndpoints serves probes and profiles, as upstream does. It runs before every step that can block
// on the network, so that the kubelet does not kill a process that is waiting.
func (p *process) addEndpoints(ctx context.Context) error {
	readiness := &healthz.Handler{Checks: p.readiness}
	probes := http.NewServeMux()
	for path, handler := range map[string]http.Handler{
		"/healthz": &healthz.Handler{Checks: map[string]healthz.Checker{"ping": healthz.Ping}},
		"/readyz": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !p.isInitialized.Load() {
				http.Error(w, "the services have not started", http.StatusInternalServerError)
				return
			}
			readiness.ServeHTTP(w, r)
		}),
	} {
		handler = http.StripPrefix(path, handler)
		probes.Handle(path, handler)
		probes.Handle(path+"/", handler)
	}

	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
	if p.flags.contentionProfiling {
		runtime.SetBlockProfileRate(1)
	}

	return errors.Join(
		p.serve(ctx, "--health-addr", p.flags.healthAddress, probes),
		p.serve(ctx, "--profiler-address", p.flags.profilerAddress, profiles),
	)
}

func (p *process) serve(ctx context.Context, flag, address string, handler http.Handler) error {
	if address == "" || address == "0" {
		return nil
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	// The server responds to probes until the work in flight is drained.
	p.closers = append(p.closers, func() { _ = server.Close() })
	go server.Serve(listener) //nolint:errcheck // It ends only with Close.
	return nil
}

func (p *process) addDiagnostics(ctx context.Context) error {
	_, options, err := capiflags.GetManagerOptions(p.flags.diagnostics)
	if err != nil {
		return err
	}
	var client *http.Client
	if p.config != nil {
		if client, err = rest.HTTPClientFor(p.config); err != nil {
			return err
		}
	} else if options.SecureServing {
		klog.FromContext(ctx).Info("Serving no diagnostics, as there is no cluster to authenticate their callers with")
		return nil
	}
	if options.SecureServing {
		options.ExtraHandlers["/debug/flags/v"] = routes.StringFlagPutHandler(setVerbosity)
	}
	server, err := metricsserver.NewServer(*options, p.config, client)
	if server != nil {
		p.tasks = append(p.tasks, server.Start)
	}
	return err
}

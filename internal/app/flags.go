package app

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-base/logs"
	logsv1 "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // For --logging-format=json.
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/feature"
	capiflags "sigs.k8s.io/cluster-api/util/flags"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/options"
	"github.com/bootstream/bootstream/internal/platform/kube"
	secretwriter "github.com/bootstream/bootstream/services/secret-writer"
	"github.com/bootstream/bootstream/services/watcher"
	"github.com/bootstream/bootstream/services/webhook"
)

// serviceFlags are the flags of the services. Every service accepts all of them, so that one argument
// list, such as upstream's, is valid for any service.
type serviceFlags struct {
	logging             *logs.Options
	diagnostics         capiflags.ManagerOptions
	healthAddress       string
	profilerAddress     string
	contentionProfiling bool

	kubeconfig      string
	systemNamespace string
	rateLimit       kube.RateLimit

	nats        natsFlags
	stateDir    string
	concurrency int

	watcher        watcher.Options
	tokenOverlap   float64
	wakePools      string
	historySize    resource.QuantityValue
	historyAddress string

	writer             secretwriter.Options
	skipMigrationPhase []string

	webhook webhook.Options
}

type natsFlags struct {
	url, credentials, caFile, certFile, keyFile string
}

// flagGroup is a set of flags and the services that use them.
type flagGroup struct {
	services serviceSet
	add      func(*pflag.FlagSet)
}

func (f *serviceFlags) getFlagGroups() []flagGroup {
	return []flagGroup{
		{allServices, f.addProcessFlags},
		{pipelineServices, f.addPipelineFlags},
		{embeddedBroker, f.addStateFlags},
		{watcherService, f.addScopeFlags},
		{watcherService, f.addTokenFlags},
		{watcherService, f.addHistoryFlags},
		{watcherService | writerService, func(fs *pflag.FlagSet) { options.AddUpstreamNamespaceFlag(fs, &f.watcher.UpstreamNamespaces) }},
		{rendererService | writerService, f.addWorkerFlags},
		{writerService, f.addWriterFlags},
		{webhookService, f.addWebhookFlags},
		{0, addIgnoredFlags},
	}
}

func (f *serviceFlags) addProcessFlags(fs *pflag.FlagSet) {
	f.logging = logs.NewOptions()
	f.logging.Verbosity = 2
	logsv1.AddFlags(f.logging, fs)
	capiflags.AddManagerOptions(fs, &f.diagnostics)
	feature.MutableGates.AddFlag(fs)
	fs.StringVar(&f.kubeconfig, "kubeconfig", "", "Kubeconfig of the management cluster. Defaults to $KUBECONFIG, ~/.kube/config, then the pod's service account.")
	fs.StringVar(&f.healthAddress, "health-addr", ":9440", "Address of /healthz and /readyz, or 0 for none.")
	fs.StringVar(&f.profilerAddress, "profiler-address", "", "Address of an unauthenticated pprof server, such as localhost:6060.")
	fs.BoolVar(&f.contentionProfiling, "contention-profiling", false, "Record blocking for the block profile.")
}

func (f *serviceFlags) addPipelineFlags(fs *pflag.FlagSet) {
	fs.StringVar(&f.systemNamespace, "system-namespace", "", "Namespace of the installation key and the leader's Lease. Defaults to the pod's, else kube-system.")
	fs.Float32Var(&f.rateLimit.QPS, "kube-api-qps", 0, "Most requests per second to the management cluster, except for Leases. 0 bounds only the work in flight.")
	fs.IntVar(&f.rateLimit.Burst, "kube-api-burst", 200, "Burst allowed above --kube-api-qps.")
	fs.StringVar(&f.nats.url, "nats-url", "", "NATS servers, separated by commas. Without it, run uses an embedded one.")
	fs.StringVar(&f.nats.credentials, "nats-credentials", "", "NATS credentials file.")
	fs.StringVar(&f.nats.caFile, "nats-ca-file", "", "CA certificates to verify the NATS servers with. Read again at each connection, as are the next two.")
	fs.StringVar(&f.nats.certFile, "nats-cert-file", "", "Client certificate to present to NATS.")
	fs.StringVar(&f.nats.keyFile, "nats-key-file", "", "Private key of --nats-cert-file.")
}

func (f *serviceFlags) addStateFlags(fs *pflag.FlagSet) {
	fs.StringVar(&f.stateDir, "state-dir", "", "Where the embedded NATS server keeps the event log. Deleting it loses only history. Defaults to a directory under $XDG_STATE_HOME/bootstream.")
}

func (f *serviceFlags) addScopeFlags(fs *pflag.FlagSet) {
	o := &f.watcher
	fs.StringVar(&o.Namespace, "namespace", "", "Serve only this namespace.")
	fs.StringVar(&o.WatchFilter, "watch-filter", "", "Serve only the KubeadmConfigs whose "+clusterv1.WatchLabel+" label has this value.")
	fs.BoolVar(&o.DisjointFromUpstream, "disjoint-from-upstream", false,
		"Work although the kubeadm bootstrap provider is running, because --namespace or --watch-filter keeps the two apart.")
	fs.StringVar(&f.wakePools, "wake-pools", "all", "Which pools get a data-revision annotation when their data Secret changes: all, or own.")
	fs.DurationVar(&o.SyncPeriod, "sync-period", 10*time.Minute, "How often every config is evaluated again. That makes no request.")
	fs.BoolVar(&o.Election.Enabled, "leader-elect", false, "Elect one watcher among the replicas.")
	fs.DurationVar(&o.Election.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long others wait before they replace a silent leader.")
	fs.DurationVar(&o.Election.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long a leader tries to renew its Lease before it stands down.")
	fs.DurationVar(&o.Election.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "Time between attempts to take or renew the Lease.")
}

func (f *serviceFlags) addTokenFlags(fs *pflag.FlagSet) {
	tokens := &f.watcher.Tokens
	fs.DurationVar(&tokens.TTL, "bootstrap-token-ttl", 15*time.Minute, "How long a Machine's token lasts without renewal, and how often a pool's is rotated.")
	fs.Float64Var(&f.tokenOverlap, "token-overlap", 2, "How many TTLs a pool's token stays valid once it is superseded.")
	fs.StringVar((*string)(&tokens.Policy), "token-policy", string(annotation.PolicyRotate), "How pools keep a valid token unless their config says otherwise: rotate, or extend.")
}

func (f *serviceFlags) addHistoryFlags(fs *pflag.FlagSet) {
	retention := &f.watcher.Retention
	f.historySize.Quantity = resource.MustParse("512Mi")
	fs.DurationVar(&retention.MaxAge, "history-age", 7*24*time.Hour, "How long the event log keeps an event.")
	fs.Var(&f.historySize, "history-size", "Most bytes in the event log. The oldest events go first.")
	fs.Int64Var(&retention.MaxReconciles, "history-passes", 32, "Maximum reconciles kept for each config, counted separately for changes and for routine work.")
	fs.StringVar(&f.historyAddress, "history-address", "", "Address, such as :9444, at which to serve history through the API server's proxy, to those whom RBAC allows.")
	fs.IntVar(&retention.Replicas, "nats-replicas", 0, "Replicas of each stream. 0 means 3 on a NATS cluster, else 1.")
}

func (f *serviceFlags) addWorkerFlags(fs *pflag.FlagSet) {
	fs.IntVar(&f.concurrency, "kubeadmconfig-concurrency", 100, "Most configs that one renderer or writer works on at once.")
}

func (f *serviceFlags) addWriterFlags(fs *pflag.FlagSet) {
	limit := &f.writer.WorkloadRateLimit
	fs.Float32Var(&limit.QPS, "clustercache-client-qps", 0, "Most requests per second to each workload cluster. 0 bounds only the work in flight.")
	fs.IntVar(&limit.Burst, "clustercache-client-burst", 30, "Burst allowed above --clustercache-client-qps.")
	fs.StringSliceVar(&f.skipMigrationPhase, "skip-crd-migration-phases", nil, "CRD migration phases to skip: StorageVersionMigration, CleanupManagedFields.")
}

func (f *serviceFlags) addWebhookFlags(fs *pflag.FlagSet) {
	o := &f.webhook
	fs.IntVar(&o.Port, "webhook-port", 9443, "Port of the webhooks, or -1 for none.")
	fs.StringVar(&o.CertDir, "webhook-cert-dir", "/tmp/k8s-webhook-server/serving-certs/", "Directory of the webhooks' certificate, which is reloaded when it changes.")
	fs.StringVar(&o.CertName, "webhook-cert-name", "tls.crt", "File name of that certificate.")
	fs.StringVar(&o.KeyName, "webhook-key-name", "tls.key", "File name of its private key.")
	fs.Var(&o.Immutability, "immutability", "What to do about an edit that would have no effect: enforce refuses it, warn admits it with a warning.")
}

// addIgnoredFlags adds the upstream flags that configure features which bootstream does not have.
func addIgnoredFlags(fs *pflag.FlagSet) {
	fs.Int("clustercache-concurrency", 100, "Has no effect.")
}

// minTokenTTL leaves time for renewal, because token expiries have a resolution of one second.
const minTokenTTL = 2 * time.Second

// complete validates the flags and derives the service options from them.
func (f *serviceFlags) complete() error {
	o := &f.watcher
	o.SystemNamespace = f.systemNamespace
	o.MachinePools = feature.Gates.Enabled(feature.MachinePool)
	o.WakeOtherPools = f.wakePools == "all"
	o.Retention.MaxBytes = f.historySize.Value()
	o.Tokens.Overlap = time.Duration(f.tokenOverlap * float64(o.Tokens.TTL))

	errs := []error{kube.ValidateUpstreamNamespaces(o.UpstreamNamespaces)}
	require := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	require(o.Tokens.TTL >= minTokenTTL, "--bootstrap-token-ttl must be at least %s", minTokenTTL)
	require(f.tokenOverlap >= 0, "--token-overlap must not be negative")
	require(o.Tokens.Policy == annotation.PolicyRotate || o.Tokens.Policy == annotation.PolicyExtend, "--token-policy must be rotate or extend")
	require(f.wakePools == "all" || f.wakePools == "own", "--wake-pools must be all or own")
	require(f.concurrency > 0, "--kubeadmconfig-concurrency must be at least 1")
	require(o.Retention.MaxAge >= time.Minute, "--history-age must be at least 1m")
	require(o.Retention.MaxBytes >= 16<<20, "--history-size must be at least 16Mi")
	require(o.Retention.MaxReconciles >= 2, "--history-passes must be at least 2")
	require(!o.DisjointFromUpstream || o.Namespace != "" || o.WatchFilter != "", "--disjoint-from-upstream needs --namespace or --watch-filter")
	require((f.nats.certFile == "") == (f.nats.keyFile == ""), "--nats-cert-file and --nats-key-file go together")
	return errors.Join(errs...)
}

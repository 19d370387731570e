// Package annotation defines bootstream's annotation keys and parses the annotations that users set.
// The webhook, `bootstream check` and the renderer all use it, so they apply the same validation.
package annotation

// Prefix starts every annotation that bootstream reads or writes.
const Prefix = "bootstream.cluster.x-k8s.io/"

// Opt-in features, set by users on a KubeadmConfig.
const (
	TokenPolicy     = Prefix + "token-policy"
	IgnitionVersion = Prefix + "ignition-version"
	Compression     = Prefix + "compression"
	MaxSize         = Prefix + "max-size"
	FailFast        = Prefix + "fail-fast"
	Jinja           = Prefix + "jinja"
	FilesFrom       = Prefix + "files-from"
	CloudConfigFrom = Prefix + "cloud-config-from"
	ScrubAfterJoin  = Prefix + "scrub-after-join"
)

// Set by users on a Cluster, to select the kubeconfig of the workload cluster.
const (
	KubeconfigSecretName = Prefix + "kubeconfig-secret-name"
	KubeconfigSecretKey  = Prefix + "kubeconfig-secret-key"
)

// Written by bootstream.
const (
	// IdempotencyKey, on a data Secret, is the digest of the inputs that produced it.
	IdempotencyKey = Prefix + "idempotency-key"
	// Record, on a data Secret, holds its role and the state of its token.
	Record = Prefix + "record"
	// ConfigChecksum, on a data Secret and its pool, changes only when an input other than the token changes.
	ConfigChecksum = Prefix + "config-checksum"
	// DataRevision, on a pool and its KubeadmConfig, changes whenever the data does.
	DataRevision = Prefix + "data-revision"
	// HolderUID, on an init lock, distinguishes the holding Machine from another Machine with the same name.
	HolderUID = Prefix + "holder-uid"
	// Claim, on a bootstrap token, records that a second attempt has adopted the token.
	Claim = Prefix + "claim"
	// Origin, on a bootstrap token, identifies the request that created it.
	Origin = Prefix + "origin"
	// Rotate, on a pool's KubeadmConfig, is a request from `bootstream rotate`.
	Rotate = Prefix + "rotate"
)

// HandbackFieldManager is the field manager of `bootstream handback`. It distinguishes that command's
// edit of a token from a user's edit.
const HandbackFieldManager = "bootstream-handback"

package annotation

// Policy selects how a pool's token is renewed.
type Policy string

// The token policies.
const (
	// PolicyRotate replaces the token once per TTL.
	PolicyRotate Policy = "rotate"
	// PolicyExtend keeps one token and extends its expiry.
	PolicyExtend Policy = "extend"
)

// Options are a KubeadmConfig's opt-in features. The zero value has them all off.
type Options struct {
	// TokenPolicy is empty if the config uses the installation's default policy.
	TokenPolicy    Policy
	ScrubAfterJoin bool

	// IgnitionVersion is a full 3.x spec version, or empty for the default, 2.3.
	IgnitionVersion string
	Gzip            bool
	// MaxSize is in bytes. Zero leaves only a Secret's own limit.
	MaxSize         int64
	FailFast        bool
	NoJinja         bool
	FilesFrom       []File
	CloudConfigFrom []Key
}

package payload

import "strings"

// Cloud is a limit on user data, in bytes before base64.
type Cloud struct {
	Name  string
	Limit int
	// kindPrefix is the prefix of the kinds of the cloud's infrastructure provider.
	kindPrefix string
}

// Clouds lists the common clouds, sorted by ascending Limit.
var Clouds = []Cloud{
	{"AWS", 16 << 10, "AWS"},
	{"Hetzner", 32 << 10, "HCloud"},
	{"OpenStack", 65535 / 4 * 3, "OpenStack"}, // Nova counts after base64.
	{"Azure", 65535, "Azure"},
	{"GCP", 256 << 10, "GCP"},
}

// Serves reports whether an infrastructure kind is of this cloud's provider.
func (c Cloud) Serves(kind string) bool { return strings.HasPrefix(kind, c.kindPrefix) }

package yamlnode

import (
	"regexp"
	"strings"
)

// numeric covers the integers, floats, base-60 numbers and dates of both YAML versions.
var numeric = regexp.MustCompile(`(?i)^(?:[-+]?(?:[\d:]*\.?\d*(?:e[-+]?\d+)?|0[xob][-+]?[\da-f]*|\.inf|\.nan)|\d{4}-\d\d?-\d\d?(?:[t\s].*)?)$`)

// IsTyped reports whether some parser reads s, unquoted, as other than a string.
func IsTyped(s string) bool {
	if s != "" && strings.IndexByte("0123456789+-.", s[0]) >= 0 {
		return numeric.MatchString(strings.ReplaceAll(s, "_", ""))
	}
	if len(s) > len("false") {
		return false
	}
	switch strings.ToLower(s) {
	case "", "~", "null", "y", "n", "yes", "no", "on", "off", "true", "false", "=", "<<":
		return true
	}
	return false
}

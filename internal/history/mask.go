package history

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/internal/platform/keyring"
)

// Mask replaces values with fingerprints, so that a change is visible although the value is not.
// Fingerprints are keyed, so a reader cannot test a guess against one. They also depend on the
// namespace, so a tenant cannot compare one with the fingerprint of a guess in its own namespace.
type Mask struct {
	Key       *keyring.Key
	Namespace string
}

func (m Mask) fingerprint(value string) string {
	return hex.EncodeToString(m.Key.Derive("fingerprint " + m.Namespace + " " + record.Digest([]byte(value)))[:8])
}

func (m Mask) maskValue(value string) string { return plan.Scrubbed + "-" + m.fingerprint(value)[:8] }

// secretFields matches the paths, without indices, of the values that are hidden whole.
var secretFields = regexp.MustCompile(
	`\.(content|passwd|sshAuthorizedKeys|additionalConfig|tlsBootstrapToken|(env|extraEnvs)\.value|exec\.args|authProvider\.config\..*)$`)

const secretWord = `(?:passw(?:or)?d|passphrase|token|secret|credentials?|(?:api|access|private|certificate|activation|auth)[-_]?key)`

var (
	secretArgument = regexp.MustCompile(`(?i)` + secretWord + `$`)
	// secretsInText are patterns whose only capture group is the secret in a command or other free text.
	secretsInText = []*regexp.Regexp{
		regexp.MustCompile(`(?i)(?:` + secretWord + `["']?(?:=|: *)|--[a-z-]*` + secretWord + ` +|\b(?:bearer|basic) +)("[^"]*"|'[^']*'|[^\s"']+)`),
		regexp.MustCompile(`://[^\s/:@]*:([^\s/]+)@`),
		regexp.MustCompile(`(?:^|\s)(?:-u|--user) +["']?[^\s:]+:([^\s"']+)`),
		regexp.MustCompile(`(\$(?:[156y]|2[aby])\$[^\s"']{8,})`),
		regexp.MustCompile(`\b(?:echo|printf) ([^|\n]*[^|\s]) *\|[^|\n]*(?:\bchpasswd\b|\bpasswd\b|--password-stdin)`),
	}
)

// maskSpec returns a copy of the spec without file content, passwords, tokens and keys.
func (m Mask) maskSpec(spec *bootstrapv1.KubeadmConfigSpec) (*bootstrapv1.KubeadmConfigSpec, error) {
	var (
		tree   any
		masked bootstrapv1.KubeadmConfigSpec
	)
	data, err := json.Marshal(spec)
	if err == nil {
		err = json.Unmarshal(data, &tree)
	}
	if err == nil {
		data, err = json.Marshal(m.maskTree("", tree))
	}
	if err != nil || json.Unmarshal(data, &masked) != nil {
		// The errors may quote a value.
		return nil, errors.New("the spec cannot be masked")
	}
	return &masked, nil
}

func (m Mask) maskTree(path string, tree any) any {
	switch value := tree.(type) {
	case map[string]any:
		name, _ := value["name"].(string)
		for key, child := range value {
			if text, ok := child.(string); ok && key == "value" && secretArgument.MatchString(name) {
				value[key] = m.maskValue(text)
			} else {
				value[key] = m.maskTree(path+"."+key, child)
			}
		}
	case []any:
		for i := range value {
			value[i] = m.maskTree(path, value[i])
		}
	case string:
		return m.maskText(path, value)
	}
	return tree
}

func (m Mask) maskText(path, text string) string {
	switch {
	case text == "":
		return ""
	case path == ".initConfiguration.bootstrapTokens.token" || path == ".joinConfiguration.discovery.bootstrapToken.token":
		// The masked value must still match the bootstrap token format.
		return "masked." + m.fingerprint(text)
	case secretFields.MatchString(path):
		return m.maskValue(text)
	}
	text = plan.Mask(text)
	for _, pattern := range secretsInText {
		var masked strings.Builder
		end := 0
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			masked.WriteString(text[end:match[2]] + m.maskValue(text[match[2]:match[3]]))
			end = match[3]
		}
		text = masked.String() + text[end:]
	}
	return text
}

package kubeadm

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// Summary is what a configuration file says about the node's role and discovery.
type Summary struct {
	Init, ControlPlane bool
	Token, Endpoint    string
	CACertHashes       []string
}

// Read summarises a configuration file. Only its discovery section is parsed,
// because unexpanded Jinja elsewhere need not be valid YAML.
func Read(config string) (Summary, error) {
	config = "\n" + config
	if strings.Contains(config, "\nkind: InitConfiguration\n") {
		return Summary{Init: true}, nil
	}
	if !strings.Contains(config, "\nkind: JoinConfiguration\n") {
		return Summary{}, errors.New("kubeadm's configuration is neither for init nor for join")
	}
	document, err := yamlnode.Parse([]byte(extractSection(config, "discovery")))
	if err != nil {
		return Summary{}, fmt.Errorf("the discovery section of kubeadm's configuration %w", err)
	}
	discovery, _ := document.(yamlnode.Map)
	byToken, _ := discovery.Get("bootstrapToken").(yamlnode.Map)
	summary := Summary{
		ControlPlane: strings.Contains(config, "\ncontrolPlane:"),
		Token:        yamlnode.Text(byToken.Get("token")),
		Endpoint:     yamlnode.Text(byToken.Get("apiServerEndpoint")),
	}
	if summary.Token == plan.Scrubbed {
		summary.Token = ""
	}
	hashes, _ := byToken.Get("caCertHashes").(yamlnode.List)
	for _, hash := range hashes {
		summary.CACertHashes = append(summary.CACertHashes, yamlnode.Text(hash))
	}
	return summary, nil
}

// extractSection returns the indented lines under a top-level key.
func extractSection(config, key string) string {
	_, rest, _ := strings.Cut(config, "\n"+key+":\n")
	end := 0
	for line := range strings.Lines(rest) {
		if line[0] != ' ' && line[0] != '\n' {
			break
		}
		end += len(line)
	}
	return rest[:end]
}

var tokenField = regexp.MustCompile(`(?m)^([ -]*(?:token|tlsBootstrapToken):) .*$`)

// Scrub removes the tokens from a configuration file.
func Scrub(config string) string {
	return plan.Mask(tokenField.ReplaceAllString(config, "$1 "+plan.Scrubbed))
}

package check

import (
	"fmt"
	"slices"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/cli/offline"
	"github.com/bootstream/bootstream/internal/payload"
)

// provider is an infrastructure provider that edits or interprets payloads. See docs/providers.md.
type provider struct {
	name string
	// kindPrefixes are the prefixes of the provider's kinds.
	kindPrefixes []string
	rules        []providerRule
}

// providerRule returns a finding for each part of a payload that the provider does not support. Each
// message continues "the NAME provider".
type providerRule func(providerInput) []Finding

type providerInput struct {
	config  *offline.Config
	options annotation.Options
	format  bootstrapv1.Format
	// document is the payload before compression.
	document string
}

var providers = []provider{
	{"KubeVirt", []string{"Kubevirt"}, []providerRule{rejectCompression("parses a cloud-config as YAML", bootstrapv1.CloudConfig)}},
	{"Nutanix", []string{"Nutanix"}, []providerRule{
		rejectCompression("edits a cloud-config as text", bootstrapv1.CloudConfig), warnAboutInstanceData("{{ ds.meta_data.hostname }}"),
	}},
	{"Harvester", []string{"Harvester"}, []providerRule{rejectCompression("parses a cloud-config as YAML", bootstrapv1.CloudConfig), warnAboutInstanceData()}},
	{"Docker", []string{"Docker", "Dev"}, []providerRule{
		rejectCompression("interprets the payload itself"), warnAboutInstanceData(), checkDockerCloudConfig, checkDockerIgnition,
	}},
	{"IronCore Metal", []string{"IroncoreMetal"}, []providerRule{rejectCompression("edits the payload")}},
	{"Proxmox", []string{"Proxmox"}, []providerRule{rejectIgnition3}},
	{"CloudStack", []string{"CloudStack"}, []providerRule{rejectCompression("replaces placeholders in the payload as text")}},
	{"Tinkerbell", []string{"Tinkerbell"}, []providerRule{rejectCompression("replaces placeholders in the payload as text")}},
}

// findProvider returns nil for a kind whose provider passes payloads on unchanged.
func findProvider(kind string) *provider {
	for i := range providers {
		for _, prefix := range providers[i].kindPrefixes {
			if strings.HasPrefix(kind, prefix+"Machine") || strings.HasPrefix(kind, prefix+"Cluster") {
				return &providers[i]
			}
		}
	}
	return nil
}

// infrastructureIndex relates the configs of one input to its infrastructure providers.
type infrastructureIndex struct {
	inventory *offline.Inventory
	// owners holds the objects that refer to infrastructure, by their String.
	owners map[string]*manifest.Object
	// providers has one item for each provider in the input, and nil for all that are not in the table.
	providers []*provider
}

func newInfrastructureIndex(inventory *offline.Inventory, objects []*manifest.Object) infrastructureIndex {
	index := infrastructureIndex{inventory: inventory, owners: map[string]*manifest.Object{}}
	for _, object := range objects {
		found := inventory.GetInfrastructureRef(object)
		if found.Kind != "" {
			index.owners[object.String()] = object
		} else if object.Group == infrastructureGroup && (strings.Contains(object.Kind, "Machine") || strings.Contains(object.Kind, "Cluster")) {
			found = offline.Infrastructure{Kind: object.Kind, Object: object}
		}
		if p := findProvider(found.Kind); found.Kind != "" && !isInMemory(found.Object) && !slices.Contains(index.providers, p) {
			index.providers = append(index.providers, p)
		}
	}
	return index
}

func (x infrastructureIndex) findInfrastructure(node offline.Node) offline.Infrastructure {
	return x.inventory.FindInfrastructure(node, x.owners[node.Owner])
}

// findProviders returns node's provider. If nothing refers to one, it returns every provider in the input.
func (x infrastructureIndex) findProviders(node offline.Node) []*provider {
	switch found := x.findInfrastructure(node); {
	case found.Kind == "":
		return x.providers
	case isInMemory(found.Object):
		return nil
	default:
		return []*provider{findProvider(found.Kind)}
	}
}

// getRuleInputs encodes what the rules read of a node besides its payload, so that no usage hides another's findings.
func (c *checker) getRuleInputs(node offline.Node) string {
	found := c.infrastructure.findInfrastructure(node)
	return fmt.Sprintln(node.Unpatched, strings.TrimSuffix(found.Kind, "Template"), isInMemory(found.Object),
		bypassesUserData(found, node.Config.Spec.Format))
}

// isInMemory reports whether object selects the backend of the Dev kinds that reads no payload.
func isInMemory(object *manifest.Object) bool {
	return object != nil && object.Value("spec.backend.inMemory", "spec.template.spec.backend.inMemory") != nil
}

// checkProvider reports the features that node's infrastructure provider does not support. If the
// provider is ambiguous, errors become warnings.
func (c *checker) checkProvider(node offline.Node, rendered offline.Rendered) {
	candidates := c.infrastructure.findProviders(node)
	options, _ := annotation.Parse(node.Annotations) // Rendering has validated them.
	for _, p := range candidates {
		if p == nil {
			continue
		}
		document, err := payload.Document(rendered.Data)
		if err != nil {
			c.add(Error, node.Config.Object, "", err.Error())
			return
		}
		in := providerInput{config: node.Config, options: options, format: rendered.Format, document: string(document)}
		for _, rule := range p.rules {
			for _, finding := range rule(in) {
				if len(candidates) > 1 {
					finding.Severity = Warning
				}
				c.add(finding.Severity, node.Config.Object, finding.Field, fmt.Sprintf("the %s provider %s", p.name, finding.Message))
			}
		}
	}
}

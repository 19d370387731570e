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

const infrastructureGroup = "infrastructure.cluster.x-k8s.io"

// getTargetClouds returns the clouds that the manifests refer to, or all clouds if they name no infrastructure.
func getTargetClouds(objects []*manifest.Object) []payload.Cloud {
	infrastructure := slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool { return o.Group != infrastructureGroup })
	if len(infrastructure) == 0 {
		return payload.Clouds
	}
	return slices.DeleteFunc(slices.Clone(payload.Clouds), func(c payload.Cloud) bool {
		return !slices.ContainsFunc(infrastructure, func(o *manifest.Object) bool { return c.Serves(o.Kind) })
	})
}

// bypassesUserData reports whether an AWS Machine's payload goes to Secrets Manager or S3, as it does by default.
func bypassesUserData(infrastructure offline.Infrastructure, format bootstrapv1.Format) bool {
	if infrastructure.Object == nil || strings.TrimSuffix(infrastructure.Kind, "Template") != "AWSMachine" {
		return false
	}
	spec := infrastructure.Object.Child("spec.template.spec", "spec")
	if format == bootstrapv1.Ignition {
		return spec.Text("ignition.storageType") != "UnencryptedUserData"
	}
	return spec.Value("cloudInit.insecureSkipSecretsManager") != true
}

func (c *checker) checkSize(node offline.Node, rendered offline.Rendered) {
	size := Size{
		Location: getLocation(node.Config.Object), Owner: node.Owner, Role: node.Role,
		Bytes: len(rendered.Data), LowerBound: len(rendered.Absent) > 0,
	}
	var relevantClouds []string
	for _, cloud := range payload.Clouds {
		if size.Bytes > cloud.Limit {
			size.Exceeds = append(size.Exceeds, cloud.Name)
			if slices.Contains(c.targets, cloud) && !bypassesUserData(c.infrastructure.findInfrastructure(node), rendered.Format) {
				relevantClouds = append(relevantClouds, fmt.Sprintf("%s (%d)", cloud.Name, cloud.Limit))
			}
		}
	}
	c.report.Payloads = append(c.report.Payloads, size)
	if len(relevantClouds) > 0 {
		c.add(Warning, node.Config.Object, node.Config.SpecPath.String(), fmt.Sprintf(
			"the %s payload has %d bytes, over the user data limit of %s: see %s", node.Role, size.Bytes, strings.Join(relevantClouds, ", "), annotation.Compression))
	}
}

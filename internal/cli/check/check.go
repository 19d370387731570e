package check

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/cli/offline"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/validation"
)

type checker struct {
	inventory *offline.Inventory
	defaults  offline.Defaults
	targets   []payload.Cloud

	infrastructure infrastructureIndex

	report   Report
	reported sets.Set[Finding]
}

// Run checks objects as one set, and reports the files that could not be read with them.
func Run(objects []*manifest.Object, unreadable []manifest.FileError, defaults offline.Defaults) *Report {
	c := &checker{
		inventory: offline.NewInventory(objects), defaults: defaults, targets: getTargetClouds(objects),
		report:   Report{Findings: []Finding{}, Payloads: []Size{}},
		reported: sets.New[Finding](),
	}
	c.infrastructure = newInfrastructureIndex(c.inventory, objects)
	for _, failure := range unreadable {
		c.recordFinding(Finding{Severity: Error, File: failure.File, Message: failure.Err.Error()})
	}
	configs := 0
	for _, object := range objects {
		if strings.HasSuffix(object.Group, clusterv1.GroupVersion.Group) {
			c.checkUnsubstitutedVariables(object)
			c.checkAnnotations(object)
		}
		if fieldErr := offline.MistypedKind(object); fieldErr != nil {
			c.addErrors(object, fieldErr)
		}
		if offline.HoldsConfig(object) {
			configs++
			c.checkConfig(object)
		}
	}
	// Fail on input without configs, so that a CI pipeline that passes the wrong files does not succeed.
	if configs == 0 && len(unreadable) == 0 {
		c.recordFinding(Finding{Severity: Warning, Message: offline.NoConfigs})
	}
	return &c.report
}

func (c *checker) checkConfig(object *manifest.Object) {
	config, fieldErr := offline.Decode(object)
	if fieldErr != nil {
		c.addErrors(object, fieldErr)
		return
	}
	c.checkUnknownFields(config)
	c.checkDroppedFields(config)
	c.checkUnsubstitutedNodeNames(config)
	schema, rejections := validateSchema(config), config.Validate()
	c.addErrors(object, schema...)
	c.addErrors(object, validation.ExcludeKnownErrors(rejections, schema)...)
	if config.IsControlPlane() {
		c.checkControlPlaneWebhook(config, rejections)
		c.checkNodeRegistration(config)
	}
	for _, node := range c.inventory.ListDistinctNodes(config, c.defaults, c.getRuleInputs) {
		c.lint(node)
		// checkAnnotations reports invalid annotations on the object that declares them.
		if _, errs := annotation.Parse(node.Annotations); len(errs)+len(schema)+len(rejections) > 0 {
			continue
		}
		c.checkPayload(node)
		if config.IsControlPlane() && c.defaults.Role != node.Role {
			node.Role = payload.ControlPlaneJoin
			c.checkPayload(node)
		}
	}
}

// lint reports invalid Jinja as an error, although the renderer treats it as text: it is almost always
// a typo, which would otherwise first fail on the node.
func (c *checker) lint(node offline.Node) {
	for _, warning := range c.inventory.Lint(node) {
		if strings.HasPrefix(warning.Detail, "unbalanced") {
			c.add(Error, node.Config.Object, warning.Field, warning.Detail+"; if that is meant, put it between {% raw %} and {% endraw %}")
		} else {
			c.add(Warning, node.Config.Object, warning.Field, warning.Detail)
		}
	}
}

func (c *checker) checkPayload(node offline.Node) {
	if node.Unpatched {
		c.add(Warning, node.Config.Object, "", offline.UnpatchedNote)
	}
	rendered, err := c.inventory.Render(node)
	if err == nil {
		c.checkSize(node, rendered)
		c.checkProvider(node, rendered)
		return
	}
	path, message, hasField := strings.Cut(err.Error(), ": ")
	if !hasField || !strings.HasPrefix(path, "spec.") || strings.Contains(path, " ") {
		path = ""
		message = err.Error()
	}
	c.add(Error, node.Config.Object, path, message)
}

func (c *checker) addErrors(object *manifest.Object, errs ...*field.Error) {
	for _, err := range errs {
		c.add(Error, object, err.Field, cmp.Or(err.Detail, err.Type.String()))
	}
}

func (c *checker) add(severity Severity, object *manifest.Object, path, message string) {
	c.recordFinding(Finding{Severity: severity, Location: getLocation(object), Field: path, Message: message})
}

// maxFindings bounds the report's memory. Later findings are counted but not listed.
const maxFindings = 100_000

// recordFinding drops duplicate findings, which occur when a config has several usages.
func (c *checker) recordFinding(finding Finding) {
	if c.reported.Has(finding) {
		return
	}
	if len(c.report.Findings) < maxFindings {
		c.reported.Insert(finding)
		c.report.Findings = append(c.report.Findings, finding)
	}
	if finding.Severity == Error {
		c.report.Errors++
	} else {
		c.report.Warnings++
	}
}

func getLocation(object *manifest.Object) Location {
	return Location{File: object.File, Line: object.Line, Object: object.String()}
}

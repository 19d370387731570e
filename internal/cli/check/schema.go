package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/cli/offline"
)

// rule is the commonly violated subset of the CRD's schema for one field.
type rule struct {
	oneOf     []string
	required  []string
	maxLength int
}

const maxInlineLength = 10 << 10

var pullPolicies = rule{oneOf: []string{"Always", "IfNotPresent", "Never"}}

// rules apply to both API versions. They are keyed by shape: a path within the spec, with [] for any
// index. A test compares them with the CRD.
var rules = map[string]rule{
	"bootCommands[]": {maxLength: maxInlineLength},
	"clusterConfiguration.encryptionAlgorithm":           {oneOf: []string{"ECDSA-P256", "ECDSA-P384", "RSA-2048", "RSA-3072", "RSA-4096"}},
	"clusterConfiguration.etcd.external":                 {required: []string{"caFile", "certFile", "endpoints", "keyFile"}},
	"diskSetup.filesystems[]":                            {required: []string{"device", "filesystem"}},
	"diskSetup.partitions[].tableType":                   {oneOf: []string{"mbr", "gpt"}},
	"files[]":                                            {required: []string{"path"}},
	"files[].content":                                    {maxLength: maxInlineLength},
	"files[].contentFormat":                              {oneOf: []string{"Raw", "Template"}},
	"files[].encoding":                                   {oneOf: []string{"base64", "gzip", "gzip+base64"}},
	"format":                                             {oneOf: []string{"cloud-config", "ignition"}},
	"ignition.containerLinuxConfig.additionalConfig":     {maxLength: 32 << 10},
	"initConfiguration.nodeRegistration.imagePullPolicy": pullPolicies,
	"initConfiguration.nodeRegistration.taints[]":        {required: []string{"effect", "key"}},
	"joinConfiguration.nodeRegistration.imagePullPolicy": pullPolicies,
	"joinConfiguration.nodeRegistration.taints[]":        {required: []string{"effect", "key"}},
	"postKubeadmCommands[]":                              {maxLength: maxInlineLength},
	"preKubeadmCommands[]":                               {maxLength: maxInlineLength},
	"users[]":                                            {required: []string{"name"}},
}

// mayBeEmpty matches the shapes for which v1beta2 allows "", [] or {}. It rejects an empty value at
// any other shape.
var mayBeEmpty = regexp.MustCompile(`taints|featureGates|authProvider\.config|extraEnvs\[\]\.|` +
	`(\.controlPlane|\.pathType|Args\[\]\.value|\.partitions|\.filesystems|\.extraOpts|ntp\.servers|\.sshAuthorizedKeys)$`)

// validateSchema returns the common errors with which the API server rejects a spec before it calls any webhook.
func validateSchema(config *offline.Config) field.ErrorList {
	var errs field.ErrorList
	walk(config.Value(config.SpecPath.String()), config.SpecPath, "", func(value any, path *field.Path, shape string) {
		if config.Version == "v1beta2" {
			errs = append(errs, validateV1Beta2(value, path, shape)...)
		}
		errs = append(errs, rules[shape].check(value, path)...)
	})
	return errs
}

func (r rule) check(value any, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	switch value := value.(type) {
	case string:
		if r.oneOf != nil && !slices.Contains(r.oneOf, value) {
			errs = append(errs, field.NotSupported(path, value, r.oneOf))
		}
		if r.maxLength > 0 && utf8.RuneCountInString(value) > r.maxLength {
			errs = append(errs, field.Invalid(path, nil, fmt.Sprintf(
				"longer than the CRD's limit of %d characters: put long text in a file from a Secret, or from a ConfigMap with %s",
				r.maxLength, annotation.FilesFrom)))
		}
	case map[string]any:
		for _, name := range r.required {
			if value[name] == nil {
				errs = append(errs, field.Required(path.Child(name), ""))
			}
		}
	}
	return errs
}

func validateV1Beta2(value any, path *field.Path, shape string) field.ErrorList {
	if isEmpty(value) && !mayBeEmpty.MatchString(shape) {
		return field.ErrorList{field.Invalid(path, nil, "must not be empty in v1beta2: leave it out")}
	}
	if !strings.HasSuffix(shape, "xtraArgs") {
		return nil
	}
	var errs field.ErrorList
	names := sets.New[string]()
	for i, arg := range (manifest.Fields{"args": value}).Items("args") {
		errs = append(errs, rule{required: []string{"name", "value"}}.check(map[string]any(arg), path.Index(i))...)
		if names.Has(arg.Text("name")) {
			errs = append(errs, field.Duplicate(path.Index(i).Child("name"), nil))
		}
		names.Insert(arg.Text("name"))
	}
	return errs
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return value == ""
}

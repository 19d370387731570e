package annotation_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
)

func TestParseReadsValidValues(t *testing.T) {
	key := annotation.Key{Name: "c", Key: "k"}
	files := []annotation.File{{File: bootstrapv1.File{Path: "/a", Permissions: "0644", Append: new(true)}, From: key}}
	for _, c := range []struct {
		name, value string
		expected    annotation.Options
	}{
		{annotation.TokenPolicy, "extend", annotation.Options{TokenPolicy: annotation.PolicyExtend}},
		{annotation.ScrubAfterJoin, "true", annotation.Options{ScrubAfterJoin: true}},
		{annotation.FailFast, "True\n", annotation.Options{FailFast: true}},
		{annotation.Jinja, "false", annotation.Options{NoJinja: true}},
		{annotation.Jinja, "true", annotation.Options{}},
		{annotation.Compression, "gzip", annotation.Options{Gzip: true}},
		{annotation.MaxSize, "16Ki", annotation.Options{MaxSize: 16384}},
		{annotation.MaxSize, "16 KiB", annotation.Options{MaxSize: 16384}},
		{annotation.MaxSize, "64k", annotation.Options{MaxSize: 64000}},
		{annotation.IgnitionVersion, "3", annotation.Options{IgnitionVersion: "3.4.0"}},
		{annotation.IgnitionVersion, "3.1", annotation.Options{IgnitionVersion: "3.1.0"}},
		{annotation.IgnitionVersion, "2.3", annotation.Options{}},
		{annotation.FilesFrom, "- {path: /a, permissions: 0644, append: true, configMap: {name: c, key: k}}", annotation.Options{FilesFrom: files}},
		{annotation.FilesFrom, `[{"path": "/a", "permissions": "0644", "append": true, "contentFrom": {"configMap": {"name": "c", "key": "k"}}}]`, annotation.Options{FilesFrom: files}},
		{annotation.CloudConfigFrom, "ConfigMap/c/k, secret/s/k", annotation.Options{CloudConfigFrom: []annotation.Key{key, {Secret: true, Name: "s", Key: "k"}}}},
		{annotation.CloudConfigFrom, "configMap: {name: c, key: k}", annotation.Options{CloudConfigFrom: []annotation.Key{key}}},
		{annotation.Rotate, "2027-01-02T03:04:05Z,revoke", annotation.Options{}},
		{annotation.DataRevision, "anything", annotation.Options{}},
		{"example.com/jinja", "anything", annotation.Options{}},
	} {
		if actual, errs := annotation.Parse(map[string]string{c.name: c.value}); len(errs) > 0 || !reflect.DeepEqual(actual, c.expected) {
			t.Errorf("%s: %s gave %+v, %v", c.name, c.value, actual, errs)
		}
	}
}

func TestParseReportsInvalidAnnotationAndAppliesOthers(t *testing.T) {
	for _, c := range []struct{ name, value, expected string }{
		{annotation.Prefix + "failfast", "true", "did you mean " + annotation.FailFast},
		{annotation.KubeconfigSecretKey, "a", "belongs on the Cluster"},
		{annotation.Jinja, "", `"true" or "false"`},
		{annotation.TokenPolicy, "never", `"rotate" or "extend"`},
		{annotation.Compression, "zstd", `"gzip" or "none"`},
		{annotation.MaxSize, "16m", "positive size"},
		{annotation.MaxSize, "0", "positive size"},
		{annotation.MaxSize, "1e999999999", "positive size"},
		{annotation.IgnitionVersion, "3.9", "3.5"},
		{annotation.Rotate, "now", "RFC 3339"},
		{annotation.FilesFrom, "[{path: /a}]", "exactly one of"},
		{annotation.FilesFrom, "[{path: /a, mode: 1, configMap: {name: c, key: k}}]", `unknown field "mode"`},
		{annotation.FilesFrom, "[{path: /a, configMap: {name: other/c, key: k}}]", "config's namespace"},
		{annotation.CloudConfigFrom, "secret/other/name/key", "secret/NAME/KEY"},
	} {
		actual, errs := annotation.Parse(map[string]string{c.name: c.value, annotation.ScrubAfterJoin: "true"})
		if len(errs) != 1 || !strings.Contains(errs[0].Field, c.name) || !strings.Contains(errs[0].Detail, c.expected) {
			t.Errorf("%s: %s gave %v", c.name, c.value, errs)
		}
		if !reflect.DeepEqual(actual, annotation.Options{ScrubAfterJoin: true}) {
			t.Errorf("%s: %s gave %+v", c.name, c.value, actual)
		}
	}
}

func TestRotationRoundTrip(t *testing.T) {
	for _, revoke := range []bool{false, true} {
		expected := annotation.Rotation{At: time.Unix(1_800_000_000, 123), Revoke: revoke}
		if actual, err := annotation.ParseRotation(expected.String()); err != nil || !actual.At.Equal(expected.At) || actual.Revoke != revoke {
			t.Errorf("%s gave %v, %v", expected, actual, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[{path: /a, secret: {name: s, key: k}}]")
	f.Add("secret/s/k")
	f.Fuzz(func(t *testing.T, value string) {
		options, _ := annotation.Parse(map[string]string{annotation.FilesFrom: value, annotation.CloudConfigFrom: value, annotation.MaxSize: value})
		keys := options.CloudConfigFrom
		for _, file := range options.FilesFrom {
			keys = append(keys, file.From)
		}
		for _, key := range keys {
			if key.Name == "" || strings.Contains(key.Name, "/") {
				t.Errorf("%q is not a name in the config's namespace", key.Name)
			}
		}
	})
}

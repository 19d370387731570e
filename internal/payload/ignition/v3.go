package ignition

import (
	"encoding/json"
	"fmt"

	"github.com/coreos/ignition/v2/config/merge"
	v3 "github.com/coreos/ignition/v2/config/v3_0/types"
	"github.com/coreos/ignition/v2/config/v3_5"
	v2 "github.com/flatcar/ignition/config/v2_3/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// encodeV3 writes spec 3.0's fields, which can represent everything in 2.3 and which every later 3.x keeps.
func encodeV3(from v2.Config, settings Settings) ([]byte, field.ErrorList) {
	t := translator{path: settings.additionalPath()}
	data := marshalCompact(v3.Config{
		Ignition: translateMetadata(from.Ignition, settings.Version),
		Passwd: v3.Passwd{
			Users:  mergeByKey(convertEach(from.Passwd.Users, t.translateUser), mergeEntries),
			Groups: mergeByKey(convertEach(from.Passwd.Groups, translateGroup), mergeEntries),
		},
		Storage: t.translateStorage(from.Storage, from.Networkd),
		Systemd: v3.Systemd{Units: mergeByKey(convertEach(from.Systemd.Units, translateSystemdUnit), mergeEntries)},
	})
	_, report, err := v3_5.ParseCompatibleVersion(data)
	for _, entry := range report.Entries {
		if entry.Kind.IsFatal() {
			t.errs = append(t.errs, field.Forbidden(settings.Spec,
				fmt.Sprintf("Ignition %s refuses the result at %s: %s", settings.Version, entry.Context, redactContent(entry.Message))))
		}
	}
	if err != nil && len(t.errs) == 0 {
		t.errs = append(t.errs, field.Forbidden(settings.Spec, "Ignition "+settings.Version+" refuses the result"))
	}
	return data, t.errs
}

// translator records an error for each value that spec 3 cannot represent. Only additionalConfig can
// contain such values.
type translator struct {
	path *field.Path
	errs field.ErrorList
}

func (t *translator) reject(what string) {
	t.errs = append(t.errs, field.Forbidden(t.path, what+" has no form in Ignition 3"))
}

// mergeByKey combines the entries that share a key: spec 2 applies them in turn, and spec 3 forbids them.
func mergeByKey[T interface{ Key() string }](entries []T, combine func(earlier, later T) T) []T {
	var folded []T
	index := map[string]int{}
	for _, entry := range entries {
		if i, seen := index[entry.Key()]; seen {
			folded[i] = combine(folded[i], entry)
		} else {
			index[entry.Key()] = len(folded)
			folded = append(folded, entry)
		}
	}
	return folded
}

// mergeEntries applies Ignition's own merge: the later entry takes precedence, field by field.
func mergeEntries[T any](earlier, later T) T {
	merged, _ := merge.MergeStructTranscribe(earlier, later)
	return merged.(T)
}

// nilIfZero returns nil for a zero value, because spec 2 does not distinguish zero from absent.
func nilIfZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// marshalCompact marshals a config without the empty objects that its types would leave in it.
func marshalCompact(config v3.Config) []byte {
	var tree object
	if err := json.Unmarshal(marshal(config), &tree); err != nil {
		panic(err)
	}
	walk(tree, func(fields object) {
		for key, value := range fields {
			if nested, isObject := value.(object); value == nil || isObject && len(nested) == 0 {
				delete(fields, key)
			}
		}
	})
	return marshal(tree)
}

func translateMetadata(from v2.Ignition, version string) v3.Ignition {
	reference := func(r v2.ConfigReference) v3.ConfigReference {
		return v3.ConfigReference{Source: &r.Source, Verification: v3.Verification(r.Verification)}
	}
	to := v3.Ignition{Version: version, Timeouts: v3.Timeouts(from.Timeouts)}
	to.Config.Merge = convertEach(from.Config.Append, reference)
	if from.Config.Replace != nil {
		to.Config.Replace = reference(*from.Config.Replace)
	}
	to.Security.TLS.CertificateAuthorities = convertEach(from.Security.CertificateAuthorities, func(r v2.CaReference) v3.CaReference {
		return v3.CaReference{Source: r.Source, Verification: v3.Verification(r.Verification)}
	})
	return to
}

func (t *translator) translateUser(from v2.PasswdUser) v3.PasswdUser {
	if from.Create != nil {
		t.reject("passwd.users.create")
	}
	return v3.PasswdUser{
		Name: from.Name, UID: from.UID, PasswordHash: from.PasswordHash,
		Gecos: nilIfZero(from.Gecos), HomeDir: nilIfZero(from.HomeDir), Shell: nilIfZero(from.Shell),
		PrimaryGroup: nilIfZero(from.PrimaryGroup), System: nilIfZero(from.System),
		NoCreateHome: nilIfZero(from.NoCreateHome), NoLogInit: nilIfZero(from.NoLogInit), NoUserGroup: nilIfZero(from.NoUserGroup),
		Groups:            deduplicate(convertStrings[v3.Group](from.Groups)),
		SSHAuthorizedKeys: deduplicate(convertStrings[v3.SSHAuthorizedKey](from.SSHAuthorizedKeys)),
	}
}

func deduplicate[T comparable](values []T) []T {
	var kept []T
	seen := map[T]bool{}
	for _, value := range values {
		if !seen[value] {
			seen[value] = true
			kept = append(kept, value)
		}
	}
	return kept
}

func translateGroup(from v2.PasswdGroup) v3.PasswdGroup {
	return v3.PasswdGroup{Name: from.Name, Gid: from.Gid, PasswordHash: nilIfZero(from.PasswordHash), System: nilIfZero(from.System)}
}

func translateSystemdUnit(from v2.Unit) v3.Unit {
	to := v3.Unit{Name: from.Name, Contents: nilIfZero(from.Contents), Enabled: from.Enabled, Mask: nilIfZero(from.Mask)}
	if to.Enabled == nil {
		to.Enabled = nilIfZero(from.Enable)
	}
	to.Dropins = mergeByKey(convertEach(from.Dropins, func(d v2.SystemdDropin) v3.Dropin {
		return v3.Dropin{Name: d.Name, Contents: &d.Contents}
	}), mergeEntries)
	return to
}

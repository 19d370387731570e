package diff

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/cli/migration"
	"github.com/bootstream/bootstream/internal/cli/migration/normalize"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
)

// placeholderToken gives a payload its real size if no token has been published.
const placeholderToken = "abcdef.0123456789abcdef"

// compare renders the config as the renderer would, with the published role and token.
func (e *comparison) compare(ctx context.Context) error {
	m := e.m
	join, _ := payload.ReadJoin(m.Data()) // If the data has no readable role, use the role that a render would select now.
	e.Role = cmp.Or(join.Role, m.Role())
	inputs, err := m.ReadInputs(ctx, e.Role)
	if err != nil || e.Verdict == Refused {
		return err
	}
	if m.DataSecret != nil && m.DataSecret.Record == nil {
		// Use the record that adoption of the data Secret would write.
		m.DataSecret.Record = &record.Record{Inherited: m.FindUpstreamValues(inputs.Sources)}
		defer func() { m.DataSecret.Record = nil }()
	}
	in, cause := m.Input()
	in.Role = e.Role
	in.Token = cmp.Or(join.Token, placeholderToken)
	in.Sources = inputs.Sources

	var rendered payload.Payload
	if cause.IsZero() {
		rendered, err = payload.Render(in)
	}
	if problem := (*payload.Problem)(nil); errors.As(err, &problem) {
		cause = conditions.NewProblemCause(problem)
		err = nil
	}
	if err != nil || !cause.IsZero() {
		e.recordRenderFailure(cause)
		return err
	}
	e.RenderedBytes = len(rendered.Data)
	e.compareWith(rendered.Data, in.Spec.JoinConfiguration.Discovery.File.KubeConfigPath, inputs)
	return nil
}

// recordRenderFailure distinguishes a missing input, which also blocks upstream, from a config that
// only bootstream rejects.
func (e *comparison) recordRenderFailure(cause conditions.Cause) {
	if !cause.Reason.IsWait() && cause.Reason != conditions.MissingCertificate && cause.Reason != conditions.Reason(payload.MissingSource) {
		e.setVerdict(Refused, "")
		e.findings.Add(migration.Blocker, e.m.Ref(), "bootstream would refuse it: %s", cause.Message)
		return
	}
	e.setVerdict(Incomplete, cause.Message)
	if e.Pool && e.m.Secret != nil {
		e.findings.Add(migration.Warning, e.m.Ref(), "the pool would keep its data, with a working token, but not be Ready: %s", cause.Message)
	}
}

func (e *comparison) compareWith(rendered []byte, kubeconfigPath string, inputs migration.Inputs) {
	switch {
	case e.m.Secret == nil:
		e.setVerdict(NoData, "")
		return
	case e.m.Record().Scrubbed:
		e.setVerdict(Scrubbed, "")
		return
	}
	publishedPayload, err := normalize.Read(e.m.Data(), kubeconfigPath)
	if err != nil {
		e.setVerdict(Unreadable, "the published data "+err.Error())
		return
	}
	renderedPayload, err := normalize.Read(rendered, kubeconfigPath)
	if err != nil {
		e.setVerdict(Unreadable, "bootstream's data cannot be compared, as it "+err.Error())
		return
	}
	if e.Differences = normalize.Differences(publishedPayload, renderedPayload); len(e.Differences) == 0 {
		e.setVerdict(Same, "")
	} else if written := e.findInputsWrittenSince(inputs); len(written) > 0 {
		e.setVerdict(InputsChanged, "written since the data was: "+strings.Join(written, ", "))
	} else {
		e.setVerdict(Different, "")
	}
}

// findInputsWrittenSince names the inputs whose content was written after the data. The write times
// come from managedFields, and have a resolution of one second.
func (e *comparison) findInputsWrittenSince(inputs migration.Inputs) []string {
	m := e.m
	inputs.Objects[m.Ref()], inputs.Objects[migration.RefTo("Cluster", m.ClusterObject)] = m.ConfigObject, m.ClusterObject
	published := getContentWriteTime(m.Secret, false)
	var names []string
	for ref, object := range inputs.Objects {
		if getContentWriteTime(object, ref == m.Ref()).After(published) {
			names = append(names, ref.Kind+" "+ref.Name)
		}
	}
	slices.Sort(names)
	return names
}

// getContentWriteTime returns the last write time of any field manager of the object's spec or data.
// It ignores a config's discovery values, which are written after the data by design.
func getContentWriteTime(object metav1.Object, isConfig bool) time.Time {
	last := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if entry.Time == nil || entry.FieldsV1 == nil || !entry.Time.After(last) {
			continue
		}
		fields := entry.FieldsV1.GetRawString()
		hasContent := slices.ContainsFunc([]string{`"f:spec"`, `"f:data"`, `"f:binaryData"`}, func(key string) bool { return strings.Contains(fields, key) })
		if hasContent && (!isConfig || !snapshot.IsProviders(entry, object.GetManagedFields())) {
			last = entry.Time.Time
		}
	}
	return last
}

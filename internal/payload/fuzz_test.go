package payload_test

import (
	"testing"

	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
)

// The spec holds all the small languages that are parsed: mounts, encodings, templates and Container Linux Configs.
func FuzzSpecIsRejectedOrRendersReadableData(f *testing.F) {
	f.Add(`{"files":[{"path":"/a","content":"{{ 1 }}","contentFormat":"Template"},{"path":"/b","content":"eA==","encoding":"base64"}],"preKubeadmCommands":["{{ ds.a }}"]}`, false)
	f.Add(`{"format":"ignition","mounts":[["LABEL=a","/a","ext4","defaults"]],"diskSetup":{"filesystems":[{"device":"/dev/a","filesystem":"ext4","label":"a"}]}}`, false)
	f.Add(`{"format":"ignition","ignition":{"containerLinuxConfig":{"additionalConfig":"systemd: {units: [{name: a.service, enabled: true}]}"}}}`, true)
	v2, v3 := buildInput(f, payload.WorkerJoin, ""), buildInput(f, payload.WorkerJoin, "", "ignition-version", "3")
	f.Fuzz(func(t *testing.T, text string, ignition3 bool) {
		spec, problem := snapshot.Spec(text).Parse()
		if !problem.IsZero() {
			return
		}
		in := v2
		if ignition3 {
			in = v3
		}
		in.Spec = spec
		if rendered, err := payload.Render(in); err == nil {
			if join, err := payload.ReadJoin(rendered.Data); err != nil || join.Role != payload.WorkerJoin {
				t.Errorf("read %+v, %v from\n%s", join, err, rendered.Data)
			}
		}
	})
}

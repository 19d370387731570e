package pipeline_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestExpandingInputIsRefusedAtItsLimitWhileOtherConfigsGoOn(t *testing.T) {
	s := newSandbox(t)
	// With one worker, an input that held it for good would stop all the others.
	bootstream := s.StartBootstream("--kubeadmconfig-concurrency=1")
	cluster := s.Cluster(initialized)

	aliases := []string{"a0: &a0 [x, x, x, x, x, x, x, x, x]"}
	for i := 1; i <= 12; i++ {
		aliases = append(aliases, fmt.Sprintf("a%d: &a%d [%s]", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9)))
	}
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	// This expands to 900 MiB.
	s.Create(newSecret("gzip", "text", strings.Repeat(string(plan.Gzip(make([]byte, 1<<20))), 900)),
		newSecret("yaml", "aliases", strings.Join(aliases, "\n"), "deep", "a: "+deep))
	compressed := withFileFrom("gzip", "text")
	compressed.Spec.Files[0].Encoding = bootstrapv1.Gzip
	annotated := func(name, value string) harness.NodeOptions {
		return harness.NodeOptions{Annotations: map[string]string{name: value}}
	}

	type refusal struct {
		options harness.NodeOptions
		reason  conditions.Reason
		limit   string
	}
	refused, others := map[*harness.Node]refusal{}, []*harness.Node{}
	for _, r := range []refusal{
		{withTemplate("{{ range 9000000000000 }}{{ end }}"), "InvalidTemplate", "100000 steps"},
		{withTemplate(`{{ $a := "x" }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}`), "InvalidTemplate", "64 KiB"},
		{withTemplate(`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`), "InvalidTemplate", "calls itself"},
		{compressed, "PayloadTooLarge", "32 MiB"},
		{annotated(annotation.CloudConfigFrom, "secret/yaml/aliases"), conditions.InvalidSpec, "100000 values"},
		{annotated(annotation.CloudConfigFrom, "secret/yaml/deep"), conditions.InvalidSpec, "64 levels"},
		{annotated(annotation.FilesFrom, deep), conditions.InvalidAnnotation, "64 levels"},
	} {
		refused[cluster.Worker(r.options)] = r
		others = append(others, cluster.Worker())
	}
	for _, n := range others {
		n.WaitReady()
	}
	for n, r := range refused {
		waitBlocked(t, n, r.reason, r.limit)
	}
	// That leaves room for the race detector's own memory.
	if peak := readPeakMiB(t, bootstream); peak > 800 {
		t.Errorf("the process grew to %d MiB", peak)
	}
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func readPeakMiB(t *testing.T, process *harness.Process) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	harness.Must(t, err)
	kiB, err := strconv.Atoi(string(peakResident.FindSubmatch(status)[1]))
	harness.Must(t, err)
	return kiB >> 10
}

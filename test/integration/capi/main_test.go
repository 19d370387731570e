// Package capi tests `bootstream run` beside Cluster API's unmodified core and
// control plane managers, with the webhooks of all three in force.
package capi

import (
	"sync"
	"testing"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// TestBesideClusterAPI takes three clusters through their lifecycles. The steps of
// each build on one another.
func TestBesideClusterAPI(t *testing.T) {
	m := startManagement(t)

	// They mostly wait out the managers' own delays, so they run at once whatever -parallel says.
	var lives sync.WaitGroup
	defer lives.Wait()
	run := func(name string, env *harness.Env, life func(*cluster)) {
		lives.Go(func() { t.Run(name, func(t *testing.T) { life(m.newCluster(t, env)) }) })
	}
	run("rollouts", m.Env, testRollouts)
	run("topology", m.WithNewWorkload(t), testTopology)
	run("upgrade", m.WithNewWorkload(t), testUpgrade)
}

func TestMain(m *testing.M) { harness.Main(m) }

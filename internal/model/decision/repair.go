package decision

import (
	"time"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/snapshot"
)

const (
	// immediateRepairs are made without backoff. More suggest that a controller or a webhook keeps changing the Secret.
	immediateRepairs = 2
	maxRepairBackoff = time.Minute
	// repairWindow is how long a Secret must stay unaltered to end a series of repairs.
	repairWindow = 5 * time.Minute
)

// AddRepair returns the series of repairs after one more at the time now.
func AddRepair(repairs snapshot.Repairs, now time.Time) snapshot.Repairs {
	if now.Sub(repairs.Last) >= repairWindow {
		repairs.Count = 0
	}
	return snapshot.Repairs{Count: repairs.Count + 1, Last: now}
}

// planRepair reports whether a pool's altered data is to be repaired now. While
// the Secret keeps being altered, it adds the condition and the timer to result.
func planRepair(s *snapshot.Snapshot, result *Decision) bool {
	repairs := s.Repairs
	altered := s.DataSecret.Altered
	windowEnd := repairs.Last.Add(repairWindow)
	if repairs.Count < immediateRepairs || !s.Time.Before(windowEnd) {
		return altered
	}
	cause := conditions.NewCause(conditions.DataAltered,
		"Something keeps changing the data or the cluster-name label of Secret %s, which bootstream repairs with backoff: "+
			"find the controller in the Secret's managedFields, or the mutating webhook, and stop it", s.Config.Name)
	backoff := min(time.Second<<min(repairs.Count-immediateRepairs, 8), maxRepairBackoff)
	if repairAt := repairs.Last.Add(backoff); altered && s.Time.Before(repairAt) {
		result.Report.Blocker = cause
		result.Report.Warning = cause
		result.requeueNoLaterThan(repairAt)
		return false
	}
	if altered || repairs.Count > immediateRepairs {
		result.Report.Warning = cause
		result.requeueNoLaterThan(windowEnd)
	}
	return altered
}

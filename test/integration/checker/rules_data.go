package checker

import "slices"

// initDataInterval is a Machine's time with init data. Deleting the Secret does not end
// it, since the machine may have booted.
type initDataInterval struct {
	*node
	from revisionRange
}

func (j *evaluator) checkSingleInit() {
	holdings := map[string][]initDataInterval{}
	for config := range j.configs.all() {
		n, cluster := j.buildNode(config), config.last().cluster
		if i := slices.IndexFunc(n.getDataInUse(), func(p publication) bool { return p.state.init }); i >= 0 {
			holdings[cluster] = append(holdings[cluster], initDataInterval{n, n.data[i].revisionRange})
		}
	}
	for name, all := range holdings {
		initialized := j.clusters.current(name).first(func(c cluster) bool { return c.initialized })
		for _, h := range all {
			if initialized.before(h.from) {
				j.reportViolation(OneInit, h.from.seen, "%s got init data after Cluster %s was initialized", h, name)
			}
			for _, other := range all {
				if other.from.latest < h.from.latest && h.from.before(other.owner.end) {
					j.reportViolation(OneInit, h.from.seen, "%s got init data while %s had some", h, other)
				}
			}
		}
	}
}

// checkDataImmutable lets data differ only from a Secret that was deleted before the status reported it.
func (j *evaluator) checkDataImmutable(n *node) {
	scrubs := n.config.first(func(c config) bool { return c.scrubs })
	data := n.getDataInUse()
	for i := 1; i < len(data); i++ {
		old, p := data[i-1], data[i]
		untold := old.of != p.of && !n.getReportedAt().before(old.end)
		scrubbed := !p.before(scrubs) && !p.before(n.getJoinedAt()) && p.state.token == ""
		if p.state.digest != old.state.digest && !untold && !scrubbed {
			j.reportViolation(DataNeverChanges, p.seen, "the data of %s changed at resourceVersion %d, from %v to %v", n, p.latest, old.state.stamps, p.state.stamps)
		}
	}
}

func (j *evaluator) checkPoolDataMonotonic(n *node) {
	newest, used := stamps{}, []string{""}
	for _, p := range n.getDataInUse() {
		if token := p.state.token; token != "" && token != used[len(used)-1] {
			if slices.Contains(used, token) {
				j.reportViolation(PoolNeverGoesBack, p.seen, "%s went back to token %s", n, getTokenID(token))
			}
			used = append(used, token)
		}
		for input, edit := range p.state.stamps {
			if edit < newest[input] {
				j.reportViolation(PoolNeverGoesBack, p.seen, "%s went from edit %d of %s back to edit %d", n, newest[input], input, edit)
			}
			newest[input] = max(edit, newest[input])
		}
	}
}

func (j *evaluator) checkStatusConsistent(n *node) {
	reported := n.getReportedAt()
	if reported.exact() && (len(n.data) == 0 || reported.before(n.data[0].revisionRange)) {
		j.reportViolation(SecretBeforeReady, reported.seen, "%s reported data that it did not have", n)
	}
	j.reportViolation(NoTokenInStatus, n.config.first(func(c config) bool { return c.showsToken }).seen, "the status of %s has one", n)
}

// checkForeignUnmodified covers others' Secrets that have a config's name, and others' tokens.
func (j *evaluator) checkForeignUnmodified() {
	for l := range j.secrets.all() {
		if !l.versions[0].state.foreign || len(j.configs[l.name]) == 0 {
			continue
		}
		if len(l.versions) > 1 || !j.released.Has(l.name) {
			j.reportViolation(ForeignUntouched, l.next(0).seen, "Secret %s was changed or deleted", l.name)
		}
	}
	for _, l := range j.tokensFor[""] {
		if len(l.versions) > 1 || !j.revoked.Has(l.name) && !isExpiredAt(l, l.end.seen) {
			j.reportViolation(ForeignUntouched, l.next(0).seen, "token %s was changed or deleted", l.name)
		}
	}
}

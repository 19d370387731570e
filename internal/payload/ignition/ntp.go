package ignition

import (
	"strings"
	"unicode"

	"k8s.io/utils/ptr"
)

const (
	// ntpdAccess allows other hosts only to query the time.
	ntpdAccess = `restrict default nomodify nopeer noquery notrap limited kod
restrict 127.0.0.1
restrict [::1]
`
	chronySettings = `driftfile /var/lib/chrony/drift
makestep 1.0 3
rtcsync
`
)

// addNTP follows cloud-init, where naming servers is enough to turn NTP on.
func (e *encoder) addNTP() {
	settings := e.node.NTP
	if !ptr.Deref(settings.Enabled, len(settings.Servers) > 0) {
		return
	}
	e.addUnit("ntpd.service", "")
	if len(settings.Servers) == 0 {
		return
	}
	var servers strings.Builder
	for i, server := range settings.Servers {
		if strings.ContainsFunc(server, unicode.IsControl) {
			e.reject(e.Spec.Child("ntp", "servers").Index(i), "a server must be one line of text")
		}
		servers.WriteString("server " + server + "\n")
	}
	e.addText("/etc/ntp.conf", defaultMode, servers.String()+ntpdAccess)
	if e.Version != "" {
		// Fedora CoreOS, which reads only spec 3, has no ntpd and always runs chronyd.
		e.addText("/etc/chrony.conf", defaultMode, servers.String()+chronySettings)
	}
}

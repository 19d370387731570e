package ignition

import (
	"fmt"
	"strings"
	"unicode"

	v2 "github.com/flatcar/ignition/config/v2_3/types"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/payload/plan"
)

// sshdConfig has the settings that nodes get from the kubeadm bootstrap provider.
const sshdConfig = `Subsystem sftp internal-sftp
ClientAliveInterval 180
UseDNS no
UsePAM yes
PrintLastLog no
PrintMotd no

`

func (e *encoder) addUsers() {
	var withPassword []string
	for i, user := range e.node.Users {
		path := e.Spec.Child("users").Index(i)
		if ptr.Deref(user.Inactive, false) {
			e.reject(path.Child("inactive"), "a user cannot be made inactive")
		}
		sudo, unlocked := user.Sudo != "" && !plan.DeniesSudo(user), !ptr.Deref(user.LockPassword, true)
		if (sudo || unlocked) && strings.ContainsFunc(user.Name, breaksUserList) {
			e.reject(path.Child("name"), `a name that goes into sudoers or sshd_config cannot hold white space or any of /,#"\*?!`)
		}
		if sudo {
			e.addText(getSudoersPath(user.Name), 0o600, plan.EndLine(user.Name+" "+user.Sudo))
		}
		if unlocked {
			withPassword = append(withPassword, user.Name)
		}
		e.config.Passwd.Users = append(e.config.Passwd.Users, buildPasswdUser(user))
	}
	if len(withPassword) == 0 {
		return
	}
	allow := fmt.Sprintf("Match User %s\n  PasswordAuthentication yes\n", strings.Join(withPassword, ","))
	if e.Version == "" {
		e.addText("/etc/ssh/sshd_config", 0o600, sshdConfig+allow)
	} else {
		// Fedora CoreOS finds users' keys only through the drop-ins that its own sshd_config includes.
		e.addText("/etc/ssh/sshd_config.d/20-bootstream.conf", 0o600, allow)
	}
}

func breaksUserList(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(`/,#"\*?!`, r)
}

// getSudoersPath avoids dots, because sudo skips the files that have one.
func getSudoersPath(user string) string {
	return "/etc/sudoers.d/" + strings.ReplaceAll(user, ".", "%2e")
}

func buildPasswdUser(from bootstrapv1.User) v2.PasswdUser {
	user := v2.PasswdUser{
		Name: from.Name, Gecos: from.Gecos, HomeDir: from.HomeDir, Shell: from.Shell, PrimaryGroup: from.PrimaryGroup,
		SSHAuthorizedKeys: convertStrings[v2.SSHAuthorizedKey](from.SSHAuthorizedKeys),
	}
	for group := range strings.SplitSeq(from.Groups, ",") {
		if group = strings.TrimSpace(group); group != "" {
			user.Groups = append(user.Groups, v2.Group(group))
		}
	}
	if hash := from.Passwd; hash != "" {
		// This is how `passwd --lock` marks a hash. One that begins with * or ! matches no password as it is.
		if ptr.Deref(from.LockPassword, false) && hash[0] != '*' && hash[0] != '!' {
			hash = "!" + hash
		}
		user.PasswordHash = &hash
	}
	return user
}

func convertStrings[To, From ~string](values []From) []To {
	return convertEach(values, func(value From) To { return To(value) })
}

func convertEach[From, To any](values []From, convert func(From) To) []To {
	var converted []To
	for _, value := range values {
		converted = append(converted, convert(value))
	}
	return converted
}

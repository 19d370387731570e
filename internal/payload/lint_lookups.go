package payload

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/bootstream/bootstream/internal/payload/jinja"
)

// lookup is a tag that only prints a variable, as other programs' placeholders do too.
type lookup struct {
	variable string
	path     *field.Path
}

var (
	plainLookup = regexp.MustCompile(`^\{\{\s*([A-Za-z_]\w*)[\w.]*\s*\}\}$`)
	word        = regexp.MustCompile(`\w+`)
	// nodeVariables are cloud-init's instance data, and Jinja's own names.
	nodeVariables = sets.New(strings.Fields(`ds v1 sys_info merged_cfg merged_system_cfg features availability_zone cloud_id
		cloud_name distro distro_release distro_version instance_id kernel_release local_hostname machine platform
		public_ssh_keys python_version region subplatform system_platform variant loop true false none True False None`)...)
)

func (l *linter) recordLookups(template jinja.Template, path *field.Path) {
	for _, part := range template.Parts {
		if part.Kind == jinja.Control {
			l.bound.Insert(word.FindAllString(part.Text, -1)...)
		} else if part.Kind != jinja.Literal {
			if match := plainLookup.FindStringSubmatch(part.Text); match != nil && !nodeVariables.Has(match[1]) {
				l.lookups = append(l.lookups, lookup{match[1], path})
			}
		}
	}
}

// lintLookups warns, once for each field, of variables that nothing defines.
func (l *linter) lintLookups() {
	var warned *field.Path
	for _, use := range l.lookups {
		if !l.bound.Has(use.variable) && use.path != warned {
			warned = use.path
			l.warn(use.path, "has a {{ … }} that is not cloud-init's instance data, so the node changes it or discards the payload: put it in {% raw %}")
		}
	}
}

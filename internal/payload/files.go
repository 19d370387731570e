package payload

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload/jinja"
	"github.com/bootstream/bootstream/internal/payload/plan"
)

// requestedFile is an item of spec.files or of the files-from annotation.
type requestedFile struct {
	*bootstrapv1.File
	field *field.Path
	// from is zero for inline content.
	from annotation.Key
}

func (f requestedFile) isInline() bool { return f.from == annotation.Key{} }

func (f requestedFile) isTemplate() bool {
	return f.ContentFormat == bootstrapv1.FileContentFormatTemplate
}

func listRequestedFiles(spec *bootstrapv1.KubeadmConfigSpec, options annotation.Options, path *field.Path) []requestedFile {
	files := make([]requestedFile, 0, len(spec.Files)+len(options.FilesFrom))
	for i := range spec.Files {
		file := requestedFile{File: &spec.Files[i], field: path.Child("files").Index(i)}
		if from := file.ContentFrom.Secret; from != (bootstrapv1.SecretFileSource{}) {
			file.from = annotation.SecretKey(from)
		}
		files = append(files, file)
	}
	for i := range options.FilesFrom {
		entry := &options.FilesFrom[i]
		files = append(files, requestedFile{File: &entry.File, field: annotation.Path(annotation.FilesFrom).Index(i), from: entry.From})
	}
	return files
}

func (b *builder) addFiles(node *plan.Node) error {
	for _, requested := range listRequestedFiles(b.Spec, b.Options, specPath) {
		content, err := b.resolveContent(requested)
		if err != nil {
			return err
		}
		file := planFile(requested, content)
		if err := b.checkEncoding(file); errors.Is(err, plan.ErrExpands) {
			return problemf(TooLarge, "%s: compressed files expand to more than %d MiB", file.Field, MaxExpandedSize>>20)
		} else if err != nil {
			return problemf(InvalidSpec, "%s: the content %v, but its encoding is %s", file.Field, err, requested.Encoding)
		}
		node.Files = append(node.Files, file)
	}
	return nil
}

func (b *builder) resolveContent(file requestedFile) (string, error) {
	content := file.Content
	if !file.isInline() {
		value, err := b.getSourceValue(file.from, file.field)
		if err != nil {
			return "", err
		}
		content = string(value)
	}
	if !file.isTemplate() {
		return content, nil
	}
	if version := b.Cluster.ControlPlaneVersion; version != "" {
		parsed, err := semver.ParseTolerant(version)
		if err != nil {
			return "", problemf(InvalidTemplate, "%s: the control plane's version %q is not a semantic version", file.field, version)
		}
		b.templates.ControlPlaneVersion = "v" + parsed.String()
	}
	content, err := b.templates.Run(content)
	if err != nil {
		return "", problemf(InvalidTemplate, "%s: the template for %q %v", file.field, file.Path, err)
	}
	return content, nil
}

// planFile encodes content so that a text document can contain it.
func planFile(from requestedFile, content string) plan.File {
	file := plan.File{
		Field: from.field, Path: from.Path, Owner: from.Owner, Permissions: from.Permissions,
		Append: from.Append, Encoding: from.Encoding, Content: content,
	}
	switch {
	case from.Encoding == bootstrapv1.Gzip:
		file.Encoding = bootstrapv1.GzipBase64
		file.Content = base64.StdEncoding.EncodeToString([]byte(content))
	case from.Encoding != "":
	case !utf8.ValidString(content) || !from.isInline() && hasBinaryByte(content):
		file.Encoding = bootstrapv1.Base64
		file.Content = base64.StdEncoding.EncodeToString([]byte(content))
	default:
		file.Content = plan.EndLine(content)
	}
	return file
}

// hasBinaryByte looks for the control characters that text files do not use.
func hasBinaryByte(content string) bool {
	for i := range len(content) {
		if c := content[i]; c < '\a' || '\r' < c && c < ' ' && c != '\x1b' {
			return true
		}
	}
	return false
}

func expandsJinja(spec *bootstrapv1.KubeadmConfigSpec, options annotation.Options) bool {
	return spec.Format != bootstrapv1.Ignition && !options.NoJinja
}

// checkEncoding detects invalid encoded content at render time. On the node it would prevent writing
// this file and all later files.
func (b *builder) checkEncoding(file plan.File) error {
	if file.Encoding == "" || expandsJinja(b.Spec, b.Options) && utf8.ValidString(file.Content) && !jinja.Parse(file.Content)[0].Static() {
		return nil
	}
	data, err := file.Bytes()
	if err != nil || file.Encoding != bootstrapv1.GzipBase64 || len(data) == 0 {
		return err
	}
	size, err := plan.Gunzip(io.Discard, data, MaxExpandedSize-b.expanded)
	b.expanded += size
	return err
}

func (b *builder) addPasswords(node *plan.Node) error {
	node.Users = slices.Clone(node.Users)
	for i := range node.Users {
		user := &node.Users[i]
		if user.PasswdFrom == (bootstrapv1.PasswdSource{}) {
			continue
		}
		from, path := user.PasswdFrom.Secret, specPath.Child("users").Index(i).Child("passwdFrom")
		value, err := b.getSourceValue(annotation.SecretKey(from), path)
		if err != nil {
			return err
		}
		if !utf8.Valid(value) {
			return problemf(InvalidSpec, "%s: key %q of Secret %s is not text", path, from.Key, from.Name)
		}
		// mkpasswd's output ends in a line break that is not part of the hash.
		user.Passwd = string(bytes.TrimRight(value, "\r\n"))
		user.PasswdFrom = bootstrapv1.PasswdSource{}
	}
	return nil
}

package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

// FileError is why a file, or an object in it, cannot be used.
type FileError struct {
	File string
	Err  error
}

func (e FileError) Error() string { return e.File + ": " + e.Err.Error() }

var (
	errNoObjects = errors.New("contains no Kubernetes object: it is empty, or no document has a kind or an apiVersion")
	errDirectory = errors.New("is a directory: name the files in it, or pipe in the output of `kustomize build`")
)

// source is the content of one file, or the error from reading it.
type source struct {
	name string
	text []byte
	err  error
}

// ReadFiles returns the objects of all files as one set. It returns an error for each file that cannot
// be read or holds no object, and for each object with conflicting definitions. The name "-", or an
// empty list of names, selects stdin.
func ReadFiles(names []string, stdin io.Reader) (objects []*Object, failures []FileError) {
	if len(names) == 0 {
		names = []string{"-"}
	}
	// All files are loaded first, because the limit on values depends on their total size.
	var sources []source
	inputSize := 0
	for index, name := range names {
		if !slices.Contains(names[:index], name) {
			loaded := loadSource(name, stdin)
			sources = append(sources, loaded)
			inputSize += len(loaded.text)
		}
	}
	budget := newValueBudget(inputSize)
	for index, loaded := range sources {
		sources[index].text = nil // Lets the text be collected once it is parsed.
		found, err := loaded.parse(budget)
		if err != nil {
			failures = append(failures, FileError{File: loaded.name, Err: err})
		}
		objects = append(objects, found...)
	}
	objects, conflicts := removeDuplicates(objects)
	return objects, append(failures, conflicts...)
}

func loadSource(name string, stdin io.Reader) source {
	if name == "-" {
		text, err := readText(stdin)
		return source{name: "stdin", text: text, err: err}
	}
	text, err := readFile(name)
	return source{name: name, text: text, err: err}
}

func readFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, errDirectory
	}
	return readText(file)
}

func (s source) parse(budget *valueBudget) ([]*Object, error) {
	if pathErr, ok := errors.AsType[*fs.PathError](s.err); ok {
		return nil, pathErr.Err
	}
	if s.err != nil {
		return nil, s.err
	}
	objects, err := parseObjects(s.name, s.text, budget)
	if err == nil && len(objects) == 0 {
		return nil, errNoObjects
	}
	return objects, err
}

package cloudconfig

import (
	"errors"
	"fmt"

	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// Merge adds the modules of another cloud-config. A module that the Document
// already has is an error, since either choice would lose something.
func (d *Document) Merge(data []byte) error {
	document, err := yamlnode.Parse(data)
	if err != nil {
		return err
	}
	modules, isMap := document.(yamlnode.Map)
	if !isMap {
		return errors.New("must be a mapping of cloud-init modules")
	}
	present := make(map[string]bool, len(d.modules))
	for _, module := range d.modules {
		present[yamlnode.Text(module.Key)] = true
	}
	for _, module := range modules {
		switch name := yamlnode.Text(module.Key); {
		case name == "<<":
			return errors.New("cannot use a merge key at its top level")
		case present[name]:
			return fmt.Errorf("sets %.64q, which the spec or an earlier source already sets", name)
		}
	}
	d.modules = append(d.modules, modules...)
	return nil
}

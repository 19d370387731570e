// Command dashboards writes the Grafana dashboards into a directory.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: dashboards FOLDER")
	}
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns each dashboard's JSON, by file name.
func generate() (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, b := range []board{fleet, pipeline, tokens} {
		model, err := b.builder().Build()
		if err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", b.name, err)
		}
		content, err := json.MarshalIndent(model, "", "  ")
		if err != nil {
			return nil, err
		}
		files[b.name+".json"] = append(content, '\n')
	}
	return files, nil
}

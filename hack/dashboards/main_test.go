package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestTheCommittedDashboardsAreCurrent(t *testing.T) {
	const directory = "../../deploy/k8s/monitoring/dashboards"
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, expected := range files {
		if actual, _ := os.ReadFile(filepath.Join(directory, name)); !bytes.Equal(actual, expected) {
			t.Errorf("%s is stale: run `make dashboards`", name)
		}
	}
	if committed, _ := os.ReadDir(directory); len(committed) != len(files) {
		t.Errorf("%s has %d files, but %d are generated", directory, len(committed), len(files))
	}
}

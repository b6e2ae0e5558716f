package onnx_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/tenontest"
)

func link(t *testing.T, path, target string) string {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(must(filepath.Rel(filepath.Dir(path), target)), path); err != nil {
		t.Skip(err)
	}
	return path
}

// loadFromCache lays a model out as huggingface_hub does, with its two files at the given places.
func loadFromCache(t *testing.T, modelPlace, dataPlace string) (*onnx.Model, error) {
	root := t.TempDir()
	repository := filepath.Join(root, "hub", "models--a--b")
	add := func(name, place string, contents []byte) string {
		file := write(t, filepath.Join(root, place), contents)
		blob := filepath.Join(repository, "blobs", name)
		if file != blob {
			link(t, blob, file)
		}
		return link(t, filepath.Join(repository, "snapshots", "commit", "onnx", name), blob)
	}
	add("data", dataPlace, floatBytes(7))
	model := add("model", modelPlace, modelOf(externalWeight("w", 1, "location", "data"), output("w")))
	return onnx.Load(model, onnx.Options{})
}

func TestExternalDataInTheSharedBlobStore(t *testing.T) {
	blob := func(prefix string) string { return "blobs/" + prefix + "/" + strings.Repeat(prefix, 32) }
	for _, model := range []string{"hub/models--a--b/blobs/model", "hub/" + blob("0a")} {
		for _, data := range []string{"hub/models--a--b/blobs/data", "hub/" + blob("f3")} {
			loaded, err := loadFromCache(t, model, data)
			if err != nil {
				t.Fatalf("%s with %s: %v", model, data, err)
			}
			tenontest.Equal(t, loaded.Weights()["w"], vector(7))
		}
		for _, data := range []string{
			"token", "hub/token", "hub/models--c--d/blobs/data", "hub/" + blob("f3") + ".refs", "other/" + blob("f3"),
		} {
			_, err := loadFromCache(t, model, data)
			expectError(t, err, "outside the model's folder")
		}
	}
}

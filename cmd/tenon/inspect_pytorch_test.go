package main

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon/safetensors"
)

func TestInspectListsPyTorchFiles(t *testing.T) {
	for _, name := range []string{"zip.bin", "legacy.bin", "pytorch_model.bin.index.json"} {
		l, err := list("../../pytorch/testdata/" + name)
		isBase := func(e safetensors.Entry) bool { return e.Name == "base" && slices.Equal(e.Sizes, []int{2, 3, 4}) }
		if err != nil || !slices.ContainsFunc(l.tensors, isBase) {
			t.Errorf("%s: %v, %v", name, l.tensors, err)
		}
	}
}

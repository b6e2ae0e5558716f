package main

import (
	"strings"

	"github.com/tenon-ml/tenon/pytorch"
	"github.com/tenon-ml/tenon/safetensors"
)

// isPyTorch knows torch.save's archive by the name of its first record, and the older format by its magic number.
func isPyTorch(path, start string) bool {
	return strings.HasPrefix(start, zipMagic) && strings.Contains(start, "/data.pkl") ||
		strings.HasPrefix(start, "\x80") && strings.Contains(start, "\x8a\x0a\x6c\xfc\x9c\x46") ||
		strings.HasSuffix(strings.ToLower(path), ".bin.index.json")
}

func listPyTorch(path string) (listing, error) {
	file, err := pytorch.Open(path)
	if err != nil {
		return listing{}, err
	}
	defer file.Close()
	var l listing
	for _, entry := range file.Entries() {
		l.tensors = append(l.tensors, safetensors.Entry(entry))
	}
	return l, nil
}

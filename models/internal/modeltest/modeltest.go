// Package modeltest builds the small language models that tools/reference/lm_cases.py describes.
package modeltest

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
)

// A Case is a model, and the logits that transformers gives at some Rows of IDs.
type Case struct {
	Config   map[string]any
	Tensors  map[string][]int
	Appended []string // for GGUF, the tensors that follow the stored start of the file

	IDs, Rows []int32
	Logits    [][]float32
	Quantized [][]float32 // with the matrices rounded to Q8_0

	Prompt, Greedy []int32 // the likeliest tokens that follow a prompt

	start string
}

// Read returns the cases in a folder, by name.
func Read(t *testing.T, folder string) (cases map[string]Case) {
	t.Helper()
	check(t, textfile.ReadJSON(filepath.Join(folder, "cases.json"), &cases))
	for name, c := range cases {
		c.start = filepath.Join(folder, name+".start")
		cases[name] = c
	}
	return cases
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seeded(name string, sizes []int) []float32 {
	values, divisor := make([]float32, tenon.NewShape(tenon.F32, sizes...).Count()), float32(256)
	if len(sizes) == 1 {
		divisor = 64
	}
	seed := uint64(crc32.ChecksumIEEE([]byte(name)))
	for i := range values {
		x := (uint64(i) + seed) * 0x9E3779B97F4A7C15
		values[i] = (float32((x^x>>32)*0xBF58476D1CE4E5B9>>57) - 64) / divisor
		if strings.HasSuffix(name, "running_var") {
			values[i] = max(values[i], -values[i]) + 0.5
		}
	}
	return values
}

// Folder writes the model with weights of type dt, and with the fields of a JSON object laid over its config.
func (c Case) Folder(t *testing.T, dt tenon.DType, changes string) string {
	t.Helper()
	folder, config, weights := t.TempDir(), maps.Clone(c.Config), map[string]tenon.Tensor{}
	check(t, json.Unmarshal([]byte(changes), &config))
	text, err := json.Marshal(config)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(folder, "config.json"), text, 0o600))
	for name, sizes := range c.Tensors {
		weights[name] = Seeded(name, sizes...).Cast(dt)
	}
	path := filepath.Join(folder, "model.safetensors")
	check(t, safetensors.Save(t.Context(), path, weights, safetensors.SaveOptions{}))
	return folder
}

// GGUF returns the bytes of the model's file.
func (c Case) GGUF(t *testing.T) []byte {
	t.Helper()
	data, err := os.ReadFile(c.start)
	check(t, err)
	for _, name := range c.Appended {
		data, err = binary.Append(data, binary.LittleEndian, seeded(name, c.Tensors[name]))
		check(t, err)
		const alignment = 32
		data = append(data, make([]byte, -len(data)&(alignment-1))...)
	}
	return data
}

// Check compares want with the logits of the whole sequence, and with those of reading it piece by piece.
func (c Case) Check(t *testing.T, model *lm.Model, want [][]float32, limit float64) {
	t.Helper()
	all, err := model.Logits(t.Context(), c.IDs)
	check(t, err)
	s, tolerance := model.NewSequence(), tenontest.Tolerance{Abs: limit, Rel: limit}
	defer s.Release()
	for i, row := range c.Rows {
		last, err := s.Append(t.Context(), c.IDs[s.Len():row+1]...)
		check(t, err)
		wanted := tenon.Wrap(want[i]).Named(lm.Vocab)
		atOnce := all.Index(lm.Seq, int(row))
		if !tenontest.Within(t, atOnce, wanted, tolerance) || !tenontest.Within(t, last, wanted, tolerance) {
			t.Fatalf("at token %d", row)
		}
	}
}

// Seeded returns the values that the references give to a tensor of that name.
func Seeded(name string, sizes ...int) tenon.Tensor {
	return tenon.Wrap(seeded(name, sizes)).Reshape(sizes...)
}

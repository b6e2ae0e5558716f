package bert_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/internal/testing/onnxtest"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/tenontest"
)

func maskOf(in bert.Input) tenon.Tensor {
	places := tenon.Iota(in.IDs.Shape(), 1).Cast(tenon.I64).Named(bert.Batch, bert.Seq)
	if in.Lengths == (tenon.Tensor{}) {
		return tenon.Full(places.Shape(), 1)
	}
	return places.Less(in.Lengths.Cast(tenon.I64).Named(bert.Batch)).Cast(tenon.I64)
}

// checkExport compares the file with Apply, which other tests hold to transformers. It returns the file's path.
func checkExport(t *testing.T, run onnxtest.Runtime, model *bert.Model, batches ...[]string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := model.Export(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	for _, texts := range batches {
		in := must(model.Tokenize(t.Context(), texts))
		mask, out := maskOf(in), model.Apply(nil, in, nil)
		inputs := weights{"input_ids": in.IDs.Cast(tenon.I64), "attention_mask": mask}
		if len(must(onnx.Describe(path)).Inputs) > len(inputs) {
			inputs["token_type_ids"] = tenon.Full(mask.Shape(), 0)
		}
		outputs, err := run(t.Context(), path, inputs)
		if err != nil {
			t.Fatal(err)
		}
		wanted := weights{"last_hidden_state": out.States, "sentence_embedding": out.Vectors}
		if model.Tasks()[0] == "answer" {
			wanted = weights{"start_logits": out.Logits.Index(bert.Class, 0), "end_logits": out.Logits.Index(bert.Class, 1)}
		} else if model.Tasks()[0] != "embed" {
			wanted = weights{"logits": out.Logits}
		}
		for name, want := range wanted {
			got := outputs[name].Named(want.Shape().Names()...)
			if _, perToken := want.Shape().Lookup(bert.Seq); perToken { // those of padding mean nothing
				got, want = got.Mul(mask.Cast(tenon.F32)), want.Mul(mask.Cast(tenon.F32))
			}
			tenontest.Within(t, got, want, tenontest.Tolerance{Abs: 1e-4, Rel: 1e-4})
		}
	}
	return path
}

func checkEveryExport(t *testing.T, run onnxtest.Runtime, heads ...string) {
	c := readTasks("testdata")
	for name, want := range c.Models {
		for _, head := range heads {
			if head != "ForQuestionAnswering" || want.Answers != nil {
				t.Run(name+"/"+head, func(t *testing.T) { checkExport(t, run, load(t, want.withHead(t, head)), c.Texts) })
			}
		}
	}
	var decoders struct{ Models map[string]taskCase }
	check(textfile.ReadJSON("testdata/decoders/embedders.json", &decoders))
	for name, want := range decoders.Models {
		t.Run(name, func(t *testing.T) { checkExport(t, run, loadEmbedder(t, name, want), c.Texts) })
	}
}

func loadEmbedder(t *testing.T, name string, c taskCase) *bert.Model {
	folder := c.withHead(t, "ForCausalLM")
	check(os.CopyFS(folder, os.DirFS("testdata/decoders/"+name)))
	return load(t, folder)
}

func TestEveryArchitectureExports(t *testing.T) {
	checkEveryExport(t, onnxtest.Importer, "ForSequenceClassification")
}

func TestAnExportRefusesPaddingAtTheStart(t *testing.T) {
	path := checkExport(t, onnxtest.Importer, load(t, "testdata/base"), []string{"a"})
	ids := tenon.Zeros(tenon.I64, 1, 3)
	inputs := weights{"input_ids": ids, "token_type_ids": ids, "attention_mask": tenon.FromSlice([]int64{0, 1, 1}, 1, 3)}
	if _, err := onnxtest.Importer(t.Context(), path, inputs); !errors.Is(err, tenon.ErrIndex) {
		t.Errorf("got the error %v", err)
	}
}

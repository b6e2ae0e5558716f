package manual_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/gguf"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/onnx"
	"github.com/tenon-ml/tenon/safetensors"
	"github.com/tenon-ml/tenon/tenontest"
	"github.com/tenon-ml/tenon/tokenizer"
)

// inFolderWith moves to a new folder, in which each name is a copy of one of the project's files or folders.
func inFolderWith(t *testing.T, sources map[string]string) {
	t.Chdir(t.TempDir())
	for name, source := range sources {
		check(os.MkdirAll(filepath.Dir(name), 0o700))
		if source = filepath.Join(root, source); must(os.Stat(source)).IsDir() {
			check(os.CopyFS(name, os.DirFS(source)))
		} else {
			check(os.WriteFile(name, must(os.ReadFile(source)), 0o600))
		}
	}
}

func TestEmbedding(t *testing.T) {
	inFolderWith(t, map[string]string{"sentence-transformers/all-MiniLM-L6-v2": "models/bert/testdata/base"})
	ctx, ids := t.Context(), tenon.Zeros(tenon.I32, 1, 5)
	model, err := bert.Load(ctx, "sentence-transformers/all-MiniLM-L6-v2", bert.Options{})
	check(err)
	vectors, err := model.Embed(ctx, []string{"A fox.", "A dog."}) // [][]float32
	check(err)
	states, err := model.Encode(ctx, bert.Input{IDs: ids}) // {batch, seq, d}, from your own token ids
	check(err)
	expect(t, []any{len(vectors), len(vectors[1]), states.Shape()}, "[2 12 {batch=1,seq=5,d=12,f32}]")
}

func TestTokenizing(t *testing.T) {
	inFolderWith(t, map[string]string{
		"model/tokenizer.json": "tokenizer/testdata/smollm.json", "model/chat_template.jinja": "tokenizer/testdata/chat/chatml.jinja",
	})
	id, _ := must(tokenizer.Load("model/tokenizer.json")).ID("a")
	tok, err := tokenizer.Load("model/tokenizer.json")
	check(err)
	chat, err := tokenizer.LoadChatTemplate("model") // chat_template.jinja, or else tokenizer_config.json
	check(err)
	messages := []tokenizer.Message{{Role: "user", Content: "Hello"}}
	prompt, err := tok.EncodeChat(chat, messages, tokenizer.ChatOptions{AddGenerationPrompt: true})
	check(err)

	stream := tok.NewStream(tokenizer.DecodeOptions{SkipSpecial: true})
	piece, err := stream.Add(id) // whole characters only, so perhaps nothing yet
	check(err)
	rest := stream.Flush()
	text := must(chat.Render(messages, tokenizer.ChatOptions{AddGenerationPrompt: true}))
	expect(t, must(tok.Decode(prompt.IDs, tokenizer.DecodeOptions{})), text)
	expect(t, []any{strings.Contains(text, "user\nHello"), piece + rest}, "[true a]")
}

func TestGGUFTensors(t *testing.T) {
	inFolderWith(t, map[string]string{"model.gguf": "gguf/testdata/tensors.gguf"})
	listing := must(gguf.Open("model.gguf"))
	defer listing.Close()
	name := listing.Entries()[0].Name
	file, err := gguf.Open("model.gguf")
	check(err)
	defer file.Close()               // the tensors stay valid
	weight, err := file.Tensor(name) // with the outermost axis first
	check(err)
	expect(t, weight.Shape().Sizes(), fmt.Sprint(listing.Entries()[0].Sizes))
}

func TestGGUFTokenizer(t *testing.T) {
	file := must(gguf.Open(filepath.Join(root, "gguf/testdata/smollm.gguf")))
	defer file.Close()
	tok, err := tokenizer.FromGGUF(file.Metadata())
	check(err)
	chat, err := tokenizer.ChatTemplateFromGGUF(file.Metadata())
	check(err)
	prompt := must(tok.EncodeChat(chat, []tokenizer.Message{{Role: "user", Content: "Hello"}}, tokenizer.ChatOptions{}))
	expect(t, strings.Contains(must(tok.Decode(prompt.IDs, tokenizer.DecodeOptions{})), "Hello"), "true")
}

func TestSafetensors(t *testing.T) {
	t.Chdir(t.TempDir())
	ctx, stored := t.Context(), map[string]tenon.Tensor{"layers.0.attn.q_proj.weight": tenon.Ones(tenon.F32, 384, 384)}
	check(safetensors.Save(ctx, "model.safetensors", stored, safetensors.SaveOptions{}))
	type Linear struct {
		Weight tenon.Tensor `safetensors:"weight" axes:"out,in"`
		Bias   tenon.Tensor `safetensors:"bias,optional" axes:"out"`
	}
	var model struct {
		Layers []struct {
			Query Linear `safetensors:"attn.q_proj" axes:"out=head*chan,in=d"` // Weight is {head, chan, d}
		} `safetensors:"layers"`
	}

	file, err := safetensors.Open("model.safetensors") // or model.safetensors.index.json
	check(err)
	defer file.Close() // the tensors stay valid
	err = file.Load(&model, safetensors.LoadOptions{Sizes: map[tenon.Axis]int{Head: 12, D: 384}})
	check(err)
	err = safetensors.Save(ctx, "copy.safetensors", model, safetensors.SaveOptions{})
	check(err)
	expect(t, model.Layers[0].Query.Weight.Shape(), "{head=12,chan=32,d=384,f32}")
}

func runModel(t *testing.T) error {
	ctx := t.Context()
	model, err := onnx.Load("model.onnx", onnx.Options{Named: true})
	if err != nil {
		return err
	}
	fmt.Println(model.Inputs()) // ["x" {batch,2,f32} "bias" {3,f32}]

	outputs, err := model.Run(ctx, map[string]tenon.Tensor{
		"x":    tenon.FromSlice([]float32{1, 2, 3, 4}, 2, 2),
		"bias": tenon.Zeros(tenon.F32, 3),
	})
	if err != nil {
		return err
	}
	y, err := tenon.Data[float32](outputs["y"])
	mean := outputs["y"].Mean(tenon.Name("batch"))
	expect(t, []any{len(y), mean.Shape()}, "[6 {3,f32}]")
	return err
}

func TestRunningAnONNXModel(t *testing.T) {
	inFolderWith(t, map[string]string{"model.onnx": "cmd/tenon/testdata/affine.onnx"})
	check(runModel(t))
}

func TestDifferentiatingAnONNXModel(t *testing.T) {
	model := must(onnx.Load(filepath.Join(root, "cmd/tenon/testdata/affine.onnx"), onnx.Options{}))
	batch := map[string]tenon.Tensor{"x": tenon.Ones(tenon.F32, 1, 2), "bias": tenon.Zeros(tenon.F32, 3)}
	target := must(model.Run(t.Context(), batch))["y"].SubScalar(3)
	loss, grads := tenon.Grad(func(weights map[string]tenon.Tensor) tenon.Tensor {
		inputs := maps.Clone(weights)
		maps.Copy(inputs, batch)
		outputs, err := model.Apply(inputs)
		if err != nil {
			return tenon.Failed("model", err)
		}
		return outputs["y"].Sub(target).PowScalar(2).Mean()
	}, model.Weights())
	tenontest.Close(t, loss, tenon.Scalar[float32](9))
	tenontest.Close(t, grads["w"], tenon.Ones(tenon.F32, 2, 3).MulScalar(2))
}

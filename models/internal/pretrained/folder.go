// Package pretrained reads the files that Hugging Face's models have in common.
package pretrained

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tokenizer"
)

// A Folder is a model's files, for the length of one call of Load.
type Folder struct {
	Type string // the model_type

	ctx    context.Context
	files  *hub.Model
	config string // its path
}

// Open finds a model whose model_type is among types.
func Open(ctx context.Context, name string, opts lm.Options, types ...string) (*Folder, error) {
	files, err := hub.Open(ctx, name, hub.Options{Progress: opts.Progress})
	if err != nil {
		return nil, err
	}
	f := &Folder{ctx: ctx, files: files}
	f.config, err = files.Path(ctx, "config.json")
	if err != nil {
		return nil, err
	}
	var c struct {
		Type         string         `json:"model_type"`
		Quantization map[string]any `json:"quantization_config"`
		CustomCode   struct {
			Model string `json:"AutoModelForCausalLM"`
		} `json:"auto_map"`
	}
	switch err := f.Config(&c); {
	case err != nil:
		return nil, err
	case c.Type == "":
		return nil, errors.New("config.json has no model_type")
	case !slices.Contains(types, c.Type):
		return nil, Unsupported("architecture", c.Type)
	case c.CustomCode.Model != "":
		return nil, Unsupported("custom architecture", c.CustomCode.Model)
	case c.Quantization != nil:
		return nil, Unsupported("setting", "quantization_config")
	}
	f.Type = c.Type
	return f, nil
}

// Config reads config.json.
func (f *Folder) Config(into any) error { return textfile.ReadJSON(f.config, into) }

// Model adds the folder's stop tokens, tokenizer and chat template to spec, and compiles network.
func (f *Folder) Model(network lm.Network, spec lm.Spec, opts lm.Options) (*lm.Model, error) {
	paths := map[string]string{}
	optional := []string{
		"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja",
	}
	for _, file := range optional {
		if path, err := f.files.Path(f.ctx, file); err == nil {
			paths[file] = path
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	var err error
	spec.StopTokens, err = stopTokens(paths)
	if err != nil {
		return nil, err
	}
	folder := filepath.Dir(f.config)
	// Read now, since the files may change. A model without them still works on ids, so their errors wait.
	tok, tokErr := tokenizer.Load(filepath.Join(folder, "tokenizer.json"))
	spec.Tokenizer = func() (*tokenizer.Tokenizer, error) { return tok, tokErr }
	chat, chatErr := tokenizer.LoadChatTemplate(folder)
	spec.ChatTemplate = func() (*tokenizer.ChatTemplate, error) { return chat, chatErr }
	return lm.New(network, spec, opts.Compile...)
}

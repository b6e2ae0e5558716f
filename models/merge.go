package models

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/safetensors"
)

// companions are the files of a model that an adapter leaves as they are.
var companions = []string{
	"generation_config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
	"chat_template.jinja", "chat_template.json", "vocab.txt", "vocab.json", "merges.txt", "normalizer.json",
	"tokenizer.model", "spiece.model", "spm.model", "sentencepiece.bpe.model",
	"preprocessor_config.json", "processor_config.json",
}

// Merge writes a model with an adapter added into its weights, as a new folder that [Load] and transformers read.
// Each weight keeps its type. The model must not be in GGUF. Progress may be nil.
func Merge(ctx context.Context, name string, adapter lora.Adapter, folder string, progress io.Writer) error {
	if _, err := os.Lstat(folder); err == nil {
		return fmt.Errorf("%s: %w", folder, fs.ErrExist)
	}
	source, err := pretrained.OpenSource(ctx, name, progress)
	if err != nil {
		return err
	}
	if source.IsGGUF() {
		return pretrained.Unsupported("format for merging", "GGUF")
	}
	// This refuses an adapter that does not fit, and reads no large weight.
	if _, err := Load(ctx, name, Options{Adapter: adapter, Progress: progress}); err != nil {
		return err
	}
	m, err := readMerger(source.Folder, adapter)
	if err != nil {
		return err
	}
	if err := m.merge(adapter); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(filepath.Clean(folder)), ".tenon-*.tmp")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	whole := filepath.Join(scratch, "model") // which, unlike scratch, has the usual permissions
	if err := m.write(source.Folder, whole); err != nil {
		return err
	}
	return os.Rename(whole, folder)
}

func (m *merger) write(from pretrained.Folder, folder string) error {
	config, err := json.MarshalIndent(m.config, "", "  ")
	if err != nil {
		return err
	}
	if err := writeFile(filepath.Join(folder, "config.json"), config); err != nil {
		return err
	}
	files, err := m.moduleFiles(from)
	if err != nil {
		return err
	}
	for _, file := range append(files, companions...) {
		local, err := from.Path(file)
		if pretrained.IsAbsent(err) {
			continue
		} else if err != nil {
			return err
		}
		data, err := os.ReadFile(local)
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(folder, file), data); err != nil {
			return err
		}
	}
	options := safetensors.SaveOptions{Metadata: map[string]string{"format": "pt"}}
	return safetensors.Save(from.Context, filepath.Join(folder, "model.safetensors"), m.weights, options)
}

// moduleFiles lists what sentence-transformers may have added, unless a new head takes its place.
func (m *merger) moduleFiles(from pretrained.Folder) ([]string, error) {
	var modules []struct{ Path string }
	if err := from.OptionalJSON("modules.json", &modules); err != nil || len(modules) == 0 || m.kind.NewHead {
		return nil, err
	}
	files := []string{"modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"}
	for _, module := range modules[1:] {
		if !filepath.IsLocal(module.Path) || path.Clean(module.Path) == "." {
			return nil, fmt.Errorf("modules.json: %.200q is not a folder within the model", module.Path)
		}
		for _, file := range []string{"config.json", "model.safetensors", "pytorch_model.bin"} {
			files = append(files, path.Join(module.Path, file))
		}
	}
	return files, nil
}

func writeFile(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return os.WriteFile(name, data, 0o666)
}

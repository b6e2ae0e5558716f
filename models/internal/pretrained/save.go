package pretrained

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
)

// companions are the files of a model that training leaves as they are.
var companions = []string{
	"generation_config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
	"chat_template.jinja", "chat_template.json", "vocab.txt", "vocab.json", "merges.txt", "normalizer.json",
	"tokenizer.model", "spiece.model", "spm.model", "sentencepiece.bpe.model",
	"preprocessor_config.json", "processor_config.json",
}

// A Changed is what differs between a model and the folder that it came from.
type Changed struct {
	Config  map[string]any
	Weights map[string]tenon.Tensor
	NewHead bool // which takes the place of sentence-transformers' modules
}

// EditableConfig returns the settings of config.json, in a form that writes each back as it was: 1.0 stays a float.
func (f Folder) EditableConfig() (map[string]any, error) {
	var settings map[string]json.RawMessage
	err := f.Config(&settings)
	config := map[string]any{}
	for name, value := range settings {
		config[name] = value
	}
	return config, err
}

// CheckVacant refuses a path at which there is anything but an empty folder.
// Files left from another model could change what a new one does.
func CheckVacant(folder string) error {
	if folder == "" {
		return fmt.Errorf("the folder's name is empty: %w", fs.ErrInvalid)
	}
	info, err := os.Lstat(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if entries, err := os.ReadDir(folder); err != nil || len(entries) > 0 || !info.IsDir() {
		return fmt.Errorf("%s: %w; name a new or empty folder", folder, fs.ErrExist)
	}
	return nil
}

// SaveAs writes the folder's model, with changes, as a new folder. That appears only once it is whole.
func (f Folder) SaveAs(folder string, changed Changed) error {
	if err := CheckVacant(folder); err != nil {
		return err
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(folder), 0o777); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(folder), ".tenon-*.tmp")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	whole := filepath.Join(scratch, "model") // which, unlike scratch, has the usual permissions
	if err := f.write(whole, changed); err != nil {
		return err
	}
	_ = os.Remove(folder) // an empty one; if that fails, so does renaming
	return os.Rename(whole, folder)
}

func (f Folder) write(folder string, changed Changed) error {
	if !changed.NewHead {
		if err := f.In("").copyModules(folder); err != nil {
			return err
		}
		folder = filepath.Join(folder, f.part)
	}
	config, err := json.MarshalIndent(changed.Config, "", "  ")
	if err != nil {
		return err
	}
	if err := writeFile(filepath.Join(folder, "config.json"), config); err != nil {
		return err
	}
	if err := f.copyPresent(folder, companions); err != nil {
		return err
	}
	options := safetensors.SaveOptions{Metadata: map[string]string{"format": "pt"}}
	return safetensors.Save(f.Context, filepath.Join(folder, "model.safetensors"), changed.Weights, options)
}

// copyModules copies what sentence-transformers may have added.
func (f Folder) copyModules(folder string) error {
	var modules []struct{ Path string }
	if err := f.JSON("modules.json", &modules); err != nil && !IsAbsent(err) {
		return err
	}
	files := []string{"modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"}
	for i, module := range modules {
		isRoot := path.Clean(module.Path) == "."
		switch {
		case i == 0 && isRoot:
		case isRoot || !filepath.IsLocal(module.Path):
			return fmt.Errorf("modules.json: %.200q is not a folder within the model", module.Path)
		case i == 0:
			files = append(files, path.Join(module.Path, "sentence_bert_config.json"))
		default:
			for _, file := range []string{"config.json", "model.safetensors", "pytorch_model.bin"} {
				files = append(files, path.Join(module.Path, file))
			}
		}
	}
	return f.copyPresent(folder, files)
}

func (f Folder) copyPresent(folder string, files []string) error {
	for _, file := range files {
		local, err := f.Path(file)
		if IsAbsent(err) {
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
	return nil
}

func writeFile(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return os.WriteFile(name, data, 0o666)
}

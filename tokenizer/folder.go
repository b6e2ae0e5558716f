package tokenizer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// LoadOptions adjust [LoadFolder] and [LoadModel]. The zero value is ready to use.
type LoadOptions struct {
	// Settings replace those of tokenizer_config.json, as the keyword arguments of from_pretrained do.
	Settings map[string]any

	// Lowercase puts text in lower case before it is normalised, as do_lower_case in sentence-transformers does.
	Lowercase bool
}

// LoadFolder reads a model's tokenizer as transformers' AutoTokenizer does: from its tokenizer.json, or else from
// vocab.txt, vocab.json with merges.txt, or SentencePiece's model file. If the folder has none
// of them, the error matches [fs.ErrNotExist].
func LoadFolder(folder string, opts LoadOptions) (*Tokenizer, error) {
	if _, err := os.Stat(folder); err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	return loadFiles(inFolder(folder), opts)
}

// LoadModel is like [LoadFolder] for files that may have to be fetched, and asks only for those that it needs.
// It gets each file's path from locate, such as the Path method of a hub.Model, whose error for an absent file
// matches [fs.ErrNotExist].
func LoadModel(
	ctx context.Context, locate func(ctx context.Context, file string) (string, error), opts LoadOptions,
) (*Tokenizer, error) {
	return loadFiles(func(file string) (string, error) { return locate(ctx, file) }, opts)
}

func loadFiles(files modelFiles, opts LoadOptions) (*Tokenizer, error) {
	t, err := files.load(opts)
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	return t, nil
}

// modelFiles gives the path of one of a model's files.
type modelFiles func(file string) (string, error)

func inFolder(folder string) modelFiles {
	return func(file string) (string, error) {
		path := filepath.Join(folder, file)
		_, err := os.Stat(path)
		return path, err
	}
}

// optionalJSON leaves into as it is if there is no such file.
func (files modelFiles) optionalJSON(file string, into any) error {
	path, err := files(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return textfile.ReadJSON(path, into)
}

func (files modelFiles) load(opts LoadOptions) (*Tokenizer, error) {
	path, err := files("tokenizer.json")
	if err == nil {
		return files.loadJSON(path, opts)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return files.loadVocabulary(opts)
}

func (files modelFiles) loadJSON(path string, opts LoadOptions) (*Tokenizer, error) {
	spec := fileSpec{lowercase: opts.Lowercase}
	if err := textfile.ReadJSON(path, &spec); err != nil {
		return nil, err
	}
	config, err := files.readConfig(opts.Settings)
	if err != nil {
		return nil, err
	}
	if len(config.settings) > 0 && spec.Model != nil {
		spec.addTokens(config)
		if err := spec.applyClass(config); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return spec.buildFrom(path)
}

func (spec *fileSpec) buildFrom(path string) (*Tokenizer, error) {
	t, err := spec.build()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// vocabularyFiles are those that can stand in for tokenizer.json, each with the class that reads it by default.
var vocabularyFiles = [][2]string{
	{"vocab.txt", "Bert"}, {"vocab.json", "GPT2"}, {"spiece.model", ""},
	{"sentencepiece.bpe.model", "XLMRoberta"}, {"spm.model", "DebertaV2"}, {"tokenizer.model", ""},
}

// findVocabulary returns the path of the class's own file. A folder that names no model gets its class from its files.
func (files modelFiles) findVocabulary(config *tokenizerConfig) (string, error) {
	class, known := classes[config.class]
	anonymous := config.class == "" && config.model.Type == ""
	known = known && (config.class != "" || anonymous || takesFileAsItIs(config.model.Type))
	if known {
		if path, err := files(class.file); !errors.Is(err, fs.ErrNotExist) {
			return path, err
		}
	}
	for _, candidate := range vocabularyFiles {
		path, err := files(candidate[0])
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return "", err
		case anonymous:
			config.class = candidate[1]
			return path, nil
		case !known && config.class == "":
			return "", unsupportedError{path + ": without a tokenizer.json, model_type", config.model.Type}
		case !known:
			name := config.class + "Tokenizer"
			return "", unsupportedError{path + ": without a tokenizer.json, tokenizer_class", name}
		case filepath.Ext(class.file) == filepath.Ext(path):
			return path, nil
		}
	}
	wanted := "vocab.txt, vocab.json or SentencePiece model"
	if known && !anonymous {
		wanted = class.file
	}
	return "", fmt.Errorf("the model has no tokenizer.json, and no %s: %w", wanted, fs.ErrNotExist)
}

func (files modelFiles) loadVocabulary(opts LoadOptions) (*Tokenizer, error) {
	config, err := files.readConfig(opts.Settings)
	if err != nil {
		return nil, err
	}
	path, err := files.findVocabulary(config)
	if err != nil {
		return nil, err
	}
	class := classes[config.class]
	config.setDefaults(class.tokens)
	spec := fileSpec{lowercase: opts.Lowercase}
	switch filepath.Ext(class.file) {
	case ".txt":
		err = spec.readWordList(path, config)
	case ".json":
		err = spec.readBytePairs(path, files, config)
	default:
		err = spec.readSentencePiece(path, config)
	}
	if err != nil {
		return nil, err
	}
	spec.addTokens(config)
	spec.frame = class.frame(config)
	if err := spec.applyClass(config); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return spec.buildFrom(path)
}

// Package models loads any supported model by its config. The packages below it run them.
//
//	model, err := models.Load(ctx, name, models.Options{})
//	fmt.Println(model.Tasks) // such as [embed], and then model.Text is set
//
// It links every kind of model, with the decoders of audio and images. A program that needs one kind should call
// that package's Load, such as [bert.Load] to embed texts.
package models

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/gpt2"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/llama"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/models/seq2seq"
	"github.com/tenon-ml/tenon/models/vision"
	"github.com/tenon-ml/tenon/models/whisper"
)

// A Model is a loaded model. Of the pointers, only the one for its kind is set.
type Model struct {
	// Tasks are what it can do, the most usual first, named as the tenon command's subcommands are:
	// "embed", "rerank", "classify", "entities", "answer", "generate" or "transcribe".
	Tasks []string

	Text     *bert.Model    // an encoder of text
	Language *lm.Model      // a decoder, which continues text
	Vision   *vision.Model  // an encoder of images, perhaps with a text side
	Seq2Seq  *seq2seq.Model // an encoder-decoder, which writes one text from another
	Speech   *whisper.Model // turns speech into text

	Classifier *seq2seq.Classifier // an encoder-decoder that labels texts
}

// Options adjust [Load]. The zero value is ready to use.
type Options struct {
	// Task, if not empty, refuses a model that lacks it among its [Model.Tasks], before any weights are fetched.
	// The error names those that it has.
	Task string

	// Quantize, if not 0, rounds the weights of a model that generates or transcribes. Other models refuse it.
	Quantize tenon.BlockFormat

	// Adapter is a LoRA adapter to apply. One that has a head of its own also changes an encoder's tasks.
	Adapter lora.Adapter

	// LongTexts says what a model that embeds or labels texts does with one that is too long. By default it is an error.
	LongTexts bert.LongTexts

	// Cache adjusts a decoder's cache of keys and values.
	Cache lm.CacheOptions

	// Progress, if not nil, receives a progress bar for each large download.
	Progress io.Writer

	// Compile holds the options of the model's compiled functions, such as [tenon.OnDevice].
	Compile []tenon.Option
}

// Load reads a model from a file whose name ends in .gguf, from a folder, or from the Hugging Face Hub.
// A quantisation after the name, as in "owner/repo:Q4_K_M", picks one of its GGUF files.
// A model that is not supported is refused, with an error that names the cause and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts Options) (*Model, error) {
	kind, err := kindOf(ctx, name, opts.Progress)
	if err == nil {
		kind = kind.With(opts.Adapter)
		err = opts.check(kind)
	}
	if err != nil {
		return nil, err
	}
	m := &Model{Tasks: kind.Tasks()}
	language := lm.Options{
		Quantize: opts.Quantize, Adapter: opts.Adapter, Cache: opts.Cache, Progress: opts.Progress, Compile: opts.Compile,
	}
	switch kind.Package() {
	case "bert":
		text := bert.Options{
			Adapter: opts.Adapter, LongTexts: opts.LongTexts, Progress: opts.Progress, Compile: opts.Compile,
		}
		m.Text, err = bert.Load(ctx, name, text)
	case "seq2seq":
		if kind.Require("classify") == nil {
			labels := seq2seq.ClassifierOptions{
				Adapter: opts.Adapter, LongTexts: opts.LongTexts, Progress: opts.Progress, Compile: opts.Compile,
			}
			m.Classifier, err = seq2seq.LoadClassifier(ctx, name, labels)
		} else {
			writer := seq2seq.Options{
				Quantize: opts.Quantize, Adapter: opts.Adapter, Progress: opts.Progress, Compile: opts.Compile,
			}
			m.Seq2Seq, err = seq2seq.Load(ctx, name, writer)
		}
	case "whisper":
		speech := whisper.Options{
			Quantize: opts.Quantize, Adapter: opts.Adapter, Progress: opts.Progress, Compile: opts.Compile,
		}
		m.Speech, err = whisper.Load(ctx, name, speech)
	case "gpt2":
		m.Language, err = gpt2.Load(ctx, name, language)
	case "llama":
		m.Language, err = llama.Load(ctx, name, language)
	case "vision":
		images := vision.Options{
			Adapter: opts.Adapter, LongTexts: opts.LongTexts, Progress: opts.Progress, Compile: opts.Compile,
		}
		m.Vision, err = vision.Load(ctx, name, images)
	default:
		err = pretrained.Unsupported("architecture", kind.Type)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (opts Options) check(kind pretrained.Kind) error {
	if kind.Package() == "" {
		return fmt.Errorf("config.json: %w", pretrained.Unsupported("architecture", kind.Type))
	}
	if opts.Task != "" {
		if err := kind.Require(opts.Task); err != nil {
			return err
		}
	}
	if opts.Quantize != 0 && kind.Require("generate") != nil && kind.Require("transcribe") != nil {
		return fmt.Errorf("a %s model cannot be quantised: %w", kind.Type, errors.ErrUnsupported)
	}
	return nil
}

func kindOf(ctx context.Context, name string, progress io.Writer) (pretrained.Kind, error) {
	source, err := pretrained.OpenSource(ctx, name, progress)
	if err != nil {
		return pretrained.Kind{}, err
	}
	if source.IsGGUF() {
		return pretrained.Kind{Type: "llama"}, nil // that package names any architecture that it lacks
	}
	folder := source.Folder
	kind, err := folder.Kind()
	// Older sentence-transformers models keep the encoder in a folder of its own.
	var modules []struct{ Path string }
	if errors.Is(err, fs.ErrNotExist) && folder.JSON("modules.json", &modules) == nil && len(modules) > 0 {
		return folder.In(modules[0].Path).Kind()
	}
	return kind, err
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"os"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/onnx"
)

// classifier is a model from images {batch, 3, height, width} to logits {batch, class}.
type classifier struct {
	model  *onnx.Model
	config struct {
		Labels map[int]string `json:"id2label"`
	}
	preparation preparation
}

func loadClassifier(ctx context.Context, name string) (*classifier, error) {
	files, err := hub.Open(ctx, name, hub.Options{Progress: os.Stderr})
	if err != nil {
		return nil, err
	}
	c := &classifier{preparation: preparation{Side: 224, Kept: 1}}
	if err := readJSON(ctx, files, "config.json", &c.config); err != nil {
		return nil, err
	}
	if err := readJSON(ctx, files, "preprocessor_config.json", &c.preparation); err != nil {
		return nil, err
	}
	path, err := files.Path(ctx, "model.onnx")
	if errors.Is(err, fs.ErrNotExist) {
		path, err = files.Path(ctx, "onnx/model.onnx")
	}
	if err != nil {
		return nil, err
	}
	c.model, err = onnx.Load(path, onnx.Options{})
	if err != nil {
		return nil, err
	}
	if in, out := c.model.Inputs(), c.model.Outputs(); len(in) != 1 || len(out) == 0 {
		return nil, fmt.Errorf("%s is no classifier of images: it takes %v and gives %v", name, in, out)
	}
	return c, nil
}

func readJSON(ctx context.Context, files *hub.Model, name string, into any) error {
	path, err := files.Path(ctx, name)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

type guess struct {
	label       string
	probability float32
}

func (c *classifier) likeliest(ctx context.Context, photo image.Image, count int) ([]guess, error) {
	outputs, err := c.model.Run(ctx, map[string]tenon.Tensor{c.model.Inputs()[0].Name: c.preparation.apply(photo)})
	if err != nil {
		return nil, err
	}
	logits := outputs[c.model.Outputs()[0].Name].Flatten()
	values, indices := logits.Softmax(0).TopK(0, min(count, logits.Size(0)), tenon.Descending)
	probabilities, err := tenon.Data[float32](values)
	if err != nil {
		return nil, err
	}
	classes, err := tenon.Data[int](indices)
	var guesses []guess
	for i, class := range classes {
		guesses = append(guesses, guess{cmp.Or(c.config.Labels[class], fmt.Sprint("class ", class)), probabilities[i]})
	}
	return guesses, err
}

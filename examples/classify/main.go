// Classify prints the five likeliest labels for a photo, in JPEG or PNG.
//
//	go run ./examples/classify MODEL PHOTO
//
// MODEL is a folder, or a name on the Hugging Face Hub, with config.json, preprocessor_config.json,
// and model.onnx or onnx/model.onnx. This makes such a folder from microsoft/resnet-50:
//
//	pip install -r bench/peers/requirements.txt
//	python tools/reference/onnx_exports.py /tmp/models resnet50
//	go run ./examples/classify /tmp/models/resnet50 photo.jpg
package main

import (
	"context"
	"fmt"
	"io"
	"os"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: classify MODEL PHOTO\nTo get a MODEL, see: go doc ./examples/classify")
		os.Exit(2)
	}
	if err := classify(context.Background(), os.Stdout, os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "classify:", err)
		os.Exit(1)
	}
}

func classify(ctx context.Context, w io.Writer, model, path string) error {
	photo, err := readPhoto(path)
	if err != nil {
		return err
	}
	c, err := loadClassifier(ctx, model)
	if err != nil {
		return err
	}
	guesses, err := c.likeliest(ctx, photo, 5)
	for _, g := range guesses {
		fmt.Fprintf(w, "%5.1f%%  %s\n", 100*g.probability, g.label)
	}
	return err
}

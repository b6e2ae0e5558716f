// Classify prints the five likeliest labels for a photo.
//
//	go run ./examples/classify microsoft/resnet-50 photo.jpg
//
// The model is a folder, or a name on the Hugging Face Hub.
package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/tenon-ml/tenon/models/vision"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: classify MODEL PHOTO\nas in: classify microsoft/resnet-50 photo.jpg")
		os.Exit(2)
	}
	if err := classify(context.Background(), os.Stdout, os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "classify:", err)
		os.Exit(1)
	}
}

func classify(ctx context.Context, w io.Writer, name, path string) error {
	model, err := vision.Load(ctx, name, vision.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	results, err := model.Classify(ctx, vision.Files(path), 5)
	if err != nil {
		return err
	}
	for _, label := range results[0] {
		fmt.Fprintf(w, "%5.1f%%  %s\n", 100*label.Score, label.Label)
	}
	return nil
}

package vision_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenon-ml/tenon/models/vision"
)

func ExampleModel_WithLabels() {
	ctx := context.Background()
	model, err := vision.Load(ctx, "testdata/clip", vision.Options{})
	if err != nil {
		log.Fatal(err)
	}
	chooser, err := model.WithLabels(ctx, []string{"a dog", "a flower"}, "a photo of {}")
	if err != nil {
		log.Fatal(err)
	}
	results, err := chooser.Classify(ctx, vision.Files("testdata/0.jpg"), 0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", results[0][0].Score+results[0][1].Score)
	// Output: 1.00
}

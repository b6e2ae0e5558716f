// Command embed is what a user writes for the main job: it prints a vector for each text after the model's name.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/tenon-ml/tenon/models/bert"
)

func main() {
	ctx := context.Background()
	model, err := bert.Load(ctx, os.Args[1], bert.Options{})
	if err != nil {
		log.Fatal(err)
	}
	vectors, err := model.Embed(ctx, os.Args[2:])
	if err != nil {
		log.Fatal(err)
	}
	for _, vector := range vectors {
		if err := json.NewEncoder(os.Stdout).Encode(vector); err != nil {
			log.Fatal(err)
		}
	}
}

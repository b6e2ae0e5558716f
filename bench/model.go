package main

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/models"
)

var modelFolders sync.Map

// modelFolder downloads a model, and returns its folder in the cache, which the contenders
// can read without asking the Hub.
func modelFolder(ctx context.Context, name string) (string, error) {
	if folder, ok := modelFolders.Load(name); ok {
		return folder.(string), nil
	}
	// Loading it fetches every file that it needs.
	if _, err := models.Load(ctx, name, models.Options{Progress: os.Stderr}); err != nil {
		return "", err
	}
	model, err := hub.Open(ctx, name, hub.Options{})
	if err != nil {
		return "", err
	}
	config, err := model.Path(ctx, "config.json")
	if err != nil {
		return "", err
	}
	modelFolders.Store(name, filepath.Dir(config))
	return filepath.Dir(config), nil
}

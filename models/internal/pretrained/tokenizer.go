package pretrained

import (
	"context"
	"errors"
	"io/fs"

	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/tokenizer"
)

// Tokenizer reads the folder's tokenizer from whichever files it has. If it has none,
// the error matches [io/fs.ErrNotExist].
func (f Folder) Tokenizer(opts tokenizer.LoadOptions) (*tokenizer.Tokenizer, error) {
	return tokenizer.LoadModel(f.Context, func(ctx context.Context, file string) (string, error) {
		path, err := f.locate(ctx, file)
		// A cache that serves the model may never have been asked for these, and transformers then does without.
		if errors.Is(err, hub.ErrOffline) && (file == "special_tokens_map.json" || file == "added_tokens.json") {
			return "", fs.ErrNotExist
		}
		return path, err
	}, opts)
}

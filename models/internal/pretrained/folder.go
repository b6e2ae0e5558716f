// Package pretrained reads the files that Hugging Face's models have in common: their configs and their weights.
//
// An architecture is a struct of layers, with tags that give their names in a checkpoint. Loading one is:
//
//	folder, err := pretrained.Open(ctx, name, progress)
//	kind, err := folder.KindFor("gpt2")     // refuses any other, and says what to use instead
//	err = folder.Config(&config)
//	network := newNetwork(config)           // of package layer's placeholders
//	err = folder.Fill(&network, rename)
package pretrained

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// A Folder is a model's files, or those of one of its parts, with the context of one call such as Load.
type Folder struct {
	Context context.Context

	files *hub.Model
	part  string
}

// Open finds a model in a folder or on the Hub. Progress may be nil.
func Open(ctx context.Context, name string, progress io.Writer) (Folder, error) {
	files, err := hub.Open(ctx, name, hub.Options{Progress: progress})
	return Folder{Context: ctx, files: files}, err
}

// String returns the model's name.
func (f Folder) String() string { return f.files.String() }

// In returns one of the model's folders.
func (f Folder) In(part string) Folder {
	f.part = part
	return f
}

// Path returns the local path of a file. The error for one that the model lacks matches [fs.ErrNotExist].
func (f Folder) Path(file string) (string, error) { return f.locate(f.Context, file) }

func (f Folder) locate(ctx context.Context, file string) (string, error) {
	return f.files.Path(ctx, path.Join(f.part, file))
}

// JSON reads a file.
func (f Folder) JSON(file string, into any) error {
	local, err := f.Path(file)
	if err != nil {
		return err
	}
	return textfile.ReadJSON(local, into)
}

// OptionalJSON leaves into as it is if there is no such file.
func (f Folder) OptionalJSON(file string, into any) error {
	if err := f.JSON(file, into); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Config reads config.json.
func (f Folder) Config(into any) error { return f.JSON("config.json", into) }

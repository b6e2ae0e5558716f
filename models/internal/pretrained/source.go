package pretrained

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A Source is where a language model is: in a GGUF file, or else in the config and the weights of its Folder.
type Source struct {
	Folder

	file  string   // a GGUF file that was named by its path
	parts []string // or those of one in the Folder
}

// withQuantization matches owner/model:Q4_K_M. A revision may come before the colon or last.
var withQuantization = regexp.MustCompile(`^(..+):([^:@/\\][^:@\\]*)(@[^:]+)?$`)

// OpenSource is [Open] for a name that may be a GGUF file's path, or end in a quantisation. It downloads nothing.
func OpenSource(ctx context.Context, name string, progress io.Writer) (Source, error) {
	info, statErr := os.Stat(name)
	isFolder := statErr == nil && info.IsDir()
	var quantization string
	if match := withQuantization.FindStringSubmatch(name); match != nil && statErr != nil {
		name, quantization = match[1]+match[3], match[2]
	} else if strings.EqualFold(filepath.Ext(name), ".gguf") && !isFolder {
		return Source{file: name}, nil
	}
	if strings.EqualFold(quantization, "latest") { // llama.cpp's name for the default
		quantization = ""
	}
	folder, err := Open(ctx, name, progress)
	if err != nil {
		return Source{}, err
	}
	parts, err := folder.files.GGUFFiles(ctx, quantization)
	return Source{Folder: folder, parts: parts}, err
}

// IsGGUF reports whether the model is in a GGUF file.
func (s Source) IsGGUF() bool { return s.file != "" || s.parts != nil }

// GGUFPath returns the local path of that file or of its first part, once all of them are there.
func (s Source) GGUFPath() (string, error) {
	first := s.file
	for i, part := range s.parts {
		local, err := s.Path(part)
		if err != nil {
			return "", err
		}
		if i == 0 {
			first = local
		}
	}
	return first, nil
}

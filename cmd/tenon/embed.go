package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/internal/base/atomicfile"
)

const promptFlag, promptTextFlag = "prompt", "prompt-text"

func embedCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "embed MODEL [INPUT...]",
		Short: "Turn texts or images into vectors",
		Long: "Print one JSON array a line for each INPUT or, with none, for each line of standard input.\n" +
			inputHelp + modelHelp,
		Example: "  tenon embed sentence-transformers/all-MiniLM-L6-v2 \"A fox.\" \"A dog.\"\n" +
			"  tenon embed facebook/dinov2-small photo.jpg\n" +
			"  tenon embed ./model --prompt passage --out vectors.npy < lines.txt",
		Args: cobra.MatchAll(textArgs("MODEL"), func(cmd *cobra.Command, _ []string) error {
			if out == "" && cmd.Flags().Changed("out") {
				return errors.New("--out needs a file name")
			}
			return nil
		}),
		RunE: action(func(cmd *cobra.Command, args []string) error { return embed(cmd, args[0], args[1:], out) }),
	}
	cmd.Flags().StringVar(&out, "out", "", "write the vectors to `F.npy` instead, as one float32 matrix")
	cmd.Flags().String(promptFlag, "", "put the model's prompt of this `NAME`, such as query, before each text")
	cmd.Flags().String(promptTextFlag, "", "put `TEXT` before each text, as its prompt")
	cmd.Flags().Bool(textsFlag, false, "for CLIP or SigLIP, take the inputs as texts and not as image files")
	cmd.MarkFlagsMutuallyExclusive(promptFlag, promptTextFlag)
	return withLongTexts(cmd)
}

func embed(cmd *cobra.Command, name string, inputs []string, out string) error {
	if out != "" {
		if err := cmp.Or(checkNotStdin(out, cmd.InOrStdin()), checkNotAnInput(out, modelFiles(name))); err != nil {
			return err
		}
	}
	vectors, width, err := embedJob(cmd, name, inputs)
	if err != nil {
		return err
	}
	if out == "" {
		return vectors.print(cmd.Context(), cmd.OutOrStdout())
	}
	// Creating the file first finds a bad path before the work is done.
	return atomicfile.Write(out, func(w io.Writer) error { return saveVectors(cmd.Context(), vectors, width, w, out) })
}

// embedJob returns the job, and the width of its vectors.
func embedJob(cmd *cobra.Command, name string, inputs []string) (job[[]float32], int, error) {
	loaded, meter, err := loadModel(cmd, name)
	if err != nil {
		return job[[]float32]{}, 0, err
	}
	if loaded.Vision != nil {
		vectors, err := embedImages(cmd, loaded.Vision, inputs)
		return vectors, loaded.Vision.Width(), err
	}
	model := loaded.Text
	switch {
	case cmd.Flags().Changed(promptFlag):
		model, err = model.WithPrompt(cmd.Flag(promptFlag).Value.String())
	case cmd.Flags().Changed(promptTextFlag):
		model, err = model.WithPromptText(cmd.Flag(promptTextFlag).Value.String())
	}
	if err != nil {
		return job[[]float32]{}, 0, err
	}
	return textJob(cmd, inputs, meter, model.Embed), model.Width(), nil
}

// saveVectors writes an .npy file. Its header counts the rows, so they wait in a temporary file and not in memory.
func saveVectors(ctx context.Context, vectors job[[]float32], width int, w io.Writer, path string) error {
	spool, err := os.CreateTemp("", "tenon-vectors-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(spool.Name()) }() // a file left among the temporary ones loses nothing
	defer spool.Close()
	rows := 0
	err = vectors.each(ctx, func(group [][]float32) error {
		for _, vector := range group {
			if err := binary.Write(spool, binary.LittleEndian, vector); err != nil {
				return err
			}
		}
		rows += len(group)
		return nil
	})
	if err != nil {
		return err
	}
	// No input at all is most often a failure earlier in the pipe.
	old, err := os.Stat(path)
	if rows == 0 && err == nil && old.Mode().IsRegular() {
		return fmt.Errorf("standard input is empty, so %s is left as it was", path)
	}
	if _, err := w.Write(matrixHeader(rows, width)); err != nil {
		return err
	}
	const floatBytes = 4
	_, err = io.Copy(w, io.NewSectionReader(spool, 0, int64(rows)*int64(width)*floatBytes))
	return err
}

// matrixHeader starts an .npy file of float32. It is 128 bytes, which holds any two sizes.
func matrixHeader(rows, width int) []byte {
	const length = 118 // of what follows the magic, the version and this number
	fields := fmt.Sprintf("{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d), }", rows, width)
	start := binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), length)
	return fmt.Appendf(start, "%-*s\n", length-1, fields)
}

package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// newLogProgress returns a bar that counts the bytes written to it, or for a pipe a spinner.
func newLogProgress(terminal io.Writer, log io.Reader) *progressbar.ProgressBar {
	size := int64(-1)
	if file, ok := log.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			size = info.Size()
		}
	}
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(terminal), progressbar.OptionSetDescription("Replaying"), progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(200*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
}

// progressWriter ignores the bar's complaint about a log that has grown since it was opened.
type progressWriter struct{ bar *progressbar.ProgressBar }

func (w progressWriter) Write(data []byte) (int, error) {
	_ = w.bar.Add(len(data))
	return len(data), nil
}

// Package screen redraws a page of text in place, as watch(1) does.
package screen

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Screen is a terminal.
type Screen struct{ out *os.File }

// Of reports false unless out is a terminal that can move its cursor.
func Of(out io.Writer) (*Screen, bool) {
	file, ok := out.(*os.File)
	return &Screen{file}, ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Enter takes over the terminal. leave gives it back as it was.
func (s *Screen) Enter() (leave func()) {
	fmt.Fprint(s.out, ansi.SetModeAltScreenSaveCursor, ansi.HideCursor)
	return func() { fmt.Fprint(s.out, ansi.ShowCursor, ansi.ResetModeAltScreenSaveCursor) }
}

// Show replaces what is shown.
func (s *Screen) Show(text string) {
	width, height, _ := term.GetSize(int(s.out.Fd())) // 0 if they are not known
	fmt.Fprint(s.out, frame(text, width, height))
}

// frame wraps long lines, as their ends matter, and drops those that would scroll the
// first away. It erases line by line, which does not flicker as clearing the screen would.
func frame(text string, width, height int) string {
	// A terminal that has just filled its last column would erase that too.
	lines := strings.Split(ansi.Hardwrap(text, width-1, true), "\n")
	if height > 0 {
		lines = lines[:min(len(lines), height)]
	}
	return ansi.CursorHomePosition + strings.Join(lines, ansi.EraseLineRight+"\n") + ansi.EraseScreenBelow
}

package policyfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// listing maps each file's path to its state, which is nil for a link that leads nowhere.
type listing map[string]fs.FileInfo

// finding is what is at a path.
type finding struct {
	files listing
	// others are the files with other endings, but for editors' backups.
	others []string
}

// find lists the file at path, or the YAML and JSON files in and below the folder at path.
func find(path string) (finding, error) {
	path = filepath.Clean(path)
	info, err := os.Stat(path)
	if err != nil {
		return finding{}, err
	}
	if !info.IsDir() {
		return finding{files: listing{path: info}}, nil
	}
	found := finding{files: listing{}}
	err = found.addFolder(path, []fs.FileInfo{info})
	return found, err
}

// addFolder follows links, unlike filepath.WalkDir, because a ConfigMap mount is made of them.
func (f *finding) addFolder(folder string, ancestors []fs.FileInfo) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") { // Swap files, .git, and a ConfigMap mount's ..data.
			continue
		}
		if err := f.addEntry(filepath.Join(folder, entry.Name()), ancestors); err != nil {
			return err
		}
	}
	return nil
}

func (f *finding) addEntry(path string, ancestors []fs.FileInfo) error {
	info := stat(path)
	if info != nil && info.IsDir() {
		if slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
			return nil
		}
		return f.addFolder(path, append(ancestors, info))
	}
	switch {
	case info != nil && !info.Mode().IsRegular(), strings.HasSuffix(path, "~"), strings.HasSuffix(path, "#"):
	case hasPolicyExtension(path):
		f.files[path] = info
	default:
		f.others = append(f.others, path)
	}
	return nil
}

func hasPolicyExtension(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// stat returns nil on failure, which reading the file then reports.
func stat(path string) fs.FileInfo {
	info, _ := os.Stat(path)
	return info
}

func sameState(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// unreadable is the fault for a failure to list or read path, or something below it.
func unreadable(path string, err error) Fault {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		path, err = pathErr.Path, pathErr.Err
	}
	return Fault{File: path, Cause: err.Error()}
}

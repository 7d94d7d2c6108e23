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

// find lists the file at path, or the YAML and JSON files in and below the folder at path.
func find(path string) (listing, error) {
	path = filepath.Clean(path)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return listing{path: info}, nil
	}
	found := listing{}
	return found, found.addFolder(path, []fs.FileInfo{info})
}

// addFolder follows links, unlike filepath.WalkDir, because a ConfigMap mount is made of them.
func (l listing) addFolder(folder string, ancestors []fs.FileInfo) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") { // Swap files, .git, and a ConfigMap mount's ..data.
			continue
		}
		if err := l.addEntry(filepath.Join(folder, entry.Name()), ancestors); err != nil {
			return err
		}
	}
	return nil
}

func (l listing) addEntry(path string, ancestors []fs.FileInfo) error {
	info := stat(path)
	if info != nil && info.IsDir() {
		if slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
			return nil
		}
		return l.addFolder(path, append(ancestors, info))
	}
	if hasPolicyExtension(path) && (info == nil || info.Mode().IsRegular()) {
		l[path] = info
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

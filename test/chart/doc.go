// Package chart tests charts/headgate with the real helm, and against an API server that runs no Pods.
package chart

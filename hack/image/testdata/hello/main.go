// Command hello stands in for Headgate, which takes minutes to compile for each architecture.
package main

var version string

func main() { println(version) }

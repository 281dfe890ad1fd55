// Every reader here uses RawInput, and callers meet its `Notice` and `TextInput` in this module's functions.
@_exported import RawInput

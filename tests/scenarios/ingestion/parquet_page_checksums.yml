about: A Parquet page that differs from its CRC fails the update, although it is well-formed. pyarrow wrote the files.
expected_from: documentation
files:
  pipeline.sql: |
    CREATE OR REFRESH STREAMING TABLE numbers AS SELECT id FROM STREAM read_files('landing/numbers', format => 'parquet');
    CREATE OR REFRESH STREAMING TABLE names AS SELECT name FROM STREAM read_files('landing/names', format => 'parquet');
steps:
  - write:
      landing/numbers/sound.parquet:
        base64: UEFSMRUGFQwVDBXq+5+yD0wVAhUAFQIVABUEFQASHAAAAAIBQUFBQRUEGSw1ABgGc2NoZW1hFQIAFQIlAhgCaWQAFgIZHBkcJgAcFQIZJQYAGRgCaWQVABYCFkgWSCYISRwVABUAFQIAPCkGGSYAAgAAABZIFgImCBZIACggcGFycXVldC1jcHAtYXJyb3cgdmVyc2lvbiAyNy4wLjAZHBwAAAB8AAAAUEFSMQ==
      landing/names/sound.parquet:
        base64: UEFSMRUGFRQVFBXBq8SfBkwVAhUAFQIVABUEFQASHAAAAAIBBAAAAEFBQUEVBBksNQAYBnNjaGVtYRUCABUMJQIYBG5hbWUlAEwcAAAAFgIZHBkcJgAcFQwZJQYAGRgEbmFtZRUAFgIWUBZQJghJHBUAFQAVAgA8FggZBhkmAAIAAAAWUBYCJggWUAAoIHBhcnF1ZXQtY3BwLWFycm93IHZlcnNpb24gMjcuMC4wGRwcAAAAiAAAAFBBUjE=
    tables:
      numbers: {columns: {id: int}, rows: [[1094795585]]}
      names: {columns: {name: string}, rows: [[AAAA]]}
  # The same with one bit changed.
  - write:
      landing/numbers/flipped_number.parquet:
        base64: UEFSMRUGFQwVDBXq+5+yD0wVAhUAFQIVABUEFQASHAAAAAIBQ0FBQRUEGSw1ABgGc2NoZW1hFQIAFQIlAhgCaWQAFgIZHBkcJgAcFQIZJQYAGRgCaWQVABYCFkgWSCYISRwVABUAFQIAPCkGGSYAAgAAABZIFgImCBZIACggcGFycXVldC1jcHAtYXJyb3cgdmVyc2lvbiAyNy4wLjAZHBwAAAB8AAAAUEFSMQ==
      landing/names/flipped_name.parquet:
        base64: UEFSMRUGFRQVFBXBq8SfBkwVAhUAFQIVABUEFQASHAAAAAIBBAAAAENBQUEVBBksNQAYBnNjaGVtYRUCABUMJQIYBG5hbWUlAEwcAAAAFgIZHBkcJgAcFQwZJQYAGRgEbmFtZRUAFgIWUBZQJghJHBUAFQAVAgA8FggZBhkmAAIAAAAWUBYCJggWUAAoIHBhcnF1ZXQtY3BwLWFycm93IHZlcnNpb24gMjcuMC4wGRwcAAAAiAAAAFBBUjE=
    exit: 1
    says: [flipped_number.parquet, flipped_name.parquet, CRC]
    tables:
      numbers: {columns: {id: int}, rows: [[1094795585]]}
      names: {columns: {name: string}, rows: [[AAAA]]}

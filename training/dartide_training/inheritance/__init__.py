"""`dartide train --from`: a new model that begins with what an earlier one knows."""

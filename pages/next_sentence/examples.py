"""The pairs and the two documents that the next-sentence lesson opens on."""

from bertviz_core.analysis.examples import Example

TEA = Example("Kettle, tea", "The kettle boiled.", "She made the tea.")
PENGUINS = Example("Kettle, penguins", "The kettle boiled.", "Penguins live in Antarctica.")
BACKWARDS = Example("Tea, kettle", TEA.pair, TEA.text)
NO_STOPS = Example("No full stops", "Water boils quickly", "His dog is brown")
HANDSOME = Example("Handsome Raman", "He is handsome", "His name is Raman")
SUN = Example("Sun, Raman", "The sun rises in the east", "His name is Raman")
SUN_STOPS = Example("The same with full stops", "The sun rises in the east.", "His name is Raman.")

PAIR_EXAMPLES = (TEA, PENGUINS, BACKWARDS, NO_STOPS)
TUTORIAL_EXAMPLES = (HANDSOME, SUN, SUN_STOPS)

CROW = (
    "A thirsty crow flew over the dry fields. At last she spotted a jug beside a barn. "
    "The water lay too low for her beak. She dropped a pebble into the jug. "
    "With every pebble the water rose a little. Soon it reached the brim. "
    "The crow drank until she was full. Then she flew home to her nest."
)
FRIEND = (
    "My best friend is called Meera. We met on our first day at school. "
    "She shared her lunch when I forgot mine. Now we do our homework together. "
    "Our teacher, Dr. Rao, calls us the twins. On Sundays we play badminton in the park. "
    "Meera nearly always wins. I hope we stay friends for life."
)
